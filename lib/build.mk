# The compiler does not list what the assembler includes.
$(BUILD)/obj/lib/view/page/html.o: $(wildcard $(addprefix lib/view/page/,*.css *.html script/*.js))
