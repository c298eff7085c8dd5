
#perfpipe 1	host=node7	clock=monotonic	realtime_offset=1798200060.442872575	recording=1	rank=2
#tool	perfrec	0.1.0
label	-	command	./split 0.03
label	24774	profiler	perfrec
label	-	call-graph	fp
label	24775	profiler	perfpipe-start
label	24777	run	1
label	24777	exit	0
label	-	cpu-time	0.030841843
#end	records=7	status=ok
