
#perfpipe 1	host=vm	clock=monotonic	realtime_offset=1798594776.271710133	recording=2
#tool	perfrec	0.1.0
label	-	command	python3 kiln.py
label	-	kernel	7.3.0-fc-v793
label	8815	profiler	perfrec
label	8816	profiler	perfpipe-start
label	-	call-graph	fp
label	8819	run	1
label	8819	cmdline	python3 kiln.py
note	perfrec	to stay within 0.1 MiB on disk (--max-disk), the older part is kept as totals by stack and minute
label	8819	exit	0
label	-	cpu-time	2.047949690
label	-	wall-time	4.211771145
#end	records=11	status=ok
