
#perfpipe 1	host=vm	clock=monotonic	realtime_offset=1798594776.271710133	recording=2
#tool	perfrec	0.1.0
event	1	cpu-time	ns	cpu
frame	1	m	-	-	kernel
stack	1	1
sample	-	8819	-	-	1	1	151326321	1	python3
frame	2	m	-	-	user or unknown
stack	2	2
sample	-	8819	-	-	1	1	1896623369	2	python3
#end	records=7	status=ok
