
#perfpipe 1	host=node7	rank=3	clock=monotonic	realtime_offset=1741000000.000000000
#tool	expand	0.1.0
event	1	cpu-clock	ns
dso	1	/opt/demo/My Tools/kiln	9f3a1c07b2e4d586
frame	1	-	1	128a	main	6d
frame	2	i	1	11c4	<[u8; 32] as Crush>::crush	1b	kiln.rs	11
stack	1	1,2
sample	333.745779000	4102	4103	2	1	1	1000000	1	kiln\twriter
frame	3	p	-	-	step	-	train.py	40
stack	2	1,3
launch	333.746000000	4102	4102	17	cuLaunchKernel	2	kiln
frame	4	g	-	-	scale<float>
kernel	333.746010000	333.746060000	4102	17	0	7	-	-	8,1,1	256,1,1	4
memcpy	333.746070000	333.746080000	4102	18	0	7	-	-	4096	HtoD
memset	333.746090000	333.746095000	4102	19	0	7	1	2	512
event	2	gpu	ns
stack	3	1,3,4
sample	333.745010000	4102	4102	-	2	1	50000	3	kiln	0	7	333.745000000
range	333.745000000	333.747000000	4102	4102	epoch 1
counter	333.746000000	gpu0	power	312.5	W
label	4102	container	3f2a9c
lost	-	4102	read	3	the ring buffer overflowed	samples
note	perfrec	cycles is not available, so cpu-clock was used
#end	records=21	status=partial
