
#perfpipe 1	host=node7	clock=monotonic	realtime_offset=1798594776.271758905	recording=1
#tool	perfrec	0.1.0
label	-	command	sh -c python3 work.py; ruby --disable-gems work.rb
label	-	kernel	7.3.0-fc-v793
label	20664	profiler	perfrec
label	20665	profiler	perfpipe-start
label	-	call-graph	fp
label	20667	run	1
label	20667	exit	0
label	-	cpu-time	0.918554349
#end	records=8	status=ok
