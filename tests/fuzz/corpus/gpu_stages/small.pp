#perfpipe 1	host=a
label	1	gpu0.uuid	G
counter	1	gpu0	energy	0	J
counter	3	gpu0	energy	9	J
counter	1	package	power	5	W
counter	3	package	power	5	W
kernel	1.1	1.2	1	5	0	7	-	-	-	-	k
launch	1	1	1	5	-	f;g	a
memset	2	2.1	1	6	0	7	-	-	9
sample	1.5	1	1	-	c(ns)	1	9	f	a
#end
