#perfpipe 1	host=a	clock=realtime
label	-	gpu1.uuid	G
counter	101	gpu1	power	50	W
counter	101	gpu1	power	70	W
counter	104	gpu1	power	90	W
counter	101	core0	energy	0	J
counter	104	core0	energy	3	J
#end
#perfpipe 1	host=a	clock=monotonic	realtime_offset=100
label	1	gpu0.uuid	G
label	2	gpu0.uuid	G
launch	1	1	1	4294967295	-	f	a
launch	1	2	3	0	-	g	b
kernel	1.1	1.2	1	4294967295	0	7	1	1	-	-	k
kernel	1.15	1.3	2	0	0	7	-	-	-	-	k
sample	1.5	2	3	-	c(ns)	1	1000000	g	b
sample	1.6	9	9	-	c(ns)	1	1000000	load	w
launch	3	1	1	4294967295	-	h	a
memcpy	3.1	3.2	1	4294967295	0	7	-	-	9	HtoD
lost	-	1	cupti	2	dropped	kernels
#end
