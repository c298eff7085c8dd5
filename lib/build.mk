# The compiler does not list what the assembler includes.
$(BUILD)/obj/lib/view/html.o: $(wildcard lib/view/page/*)
