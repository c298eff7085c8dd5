
#perfpipe 1	host=node7	rank=0	clock=monotonic	realtime_offset=1700000000
event	1	cpu-clock	ns
event	2	gpu	ns
event	3	gpu-idle	ns
event	4	energy	uJ
dso	1	/opt/demo/libtorch.so	0123abcd
dso	2	[kernel.kallsyms]
frame	1	p	-	-	main	-	/opt/demo/train.py	40
frame	2	p	-	-	step	-	/opt/demo/train.py	21
frame	3	p	-	-	step	-	/opt/demo/train.py	22
frame	4	-	1	1200	at::mm(at::Tensor const&, at::Tensor const&)	10	mm.cpp	7
frame	5	i	1	1200	check_shapes	-	shapes.h	3
frame	6	p	-	-	load	-	/opt/demo/data.py	9
frame	7	k	2	ffffffff81000010	vfs_read
frame	8	j	-	7000	compiled_loop
frame	9	g	-	-	void gemm<float, 128>(float const*, float*)
frame	10	g	-	-	memcpy HtoD
stack	1	1,2,4,5
stack	2	1,3,8
stack	3	1,6,7
stack	4	1,2,4,9
stack	5	1,6,10
label	4102	container	trainer
sample	100.000	4102	4102	-	1	1	10000000	3	python
sample	100.010	4102	4102	-	1	1	10000000	3	python
sample	100.020	4102	4102	-	1	1	10000000	1	python
sample	100.030	4102	4102	-	1	1	10000000	1	python
sample	100.040	4102	4102	-	1	1	10000000	1	python
sample	100.050	4102	4102	-	1	1	10000000	1	python
sample	100.060	4102	4102	-	1	1	10000000	1	python
sample	100.100	4102	4102	-	1	1	10000000	1	python
sample	100.110	4102	4102	-	1	1	10000000	2	python
sample	100.120	4102	4102	-	1	1	10000000	2	python
sample	100.019	4102	4102	-	2	1	2000000	5	python	0	9	100.018	4096
sample	100.025	4102	4102	-	2	1	20000000	4	python	0	7	100.024
sample	100.045	4102	4102	-	2	1	28000000	4	python	0	7	100.031
sample	100.000	4102	4102	-	3	2	19000000	3	python
sample	100.025	4102	4102	-	4	2	15000000	4	python
range	100.000	100.130	4102	4102	epoch
range	100.020	100.070	4102	4102	forward
counter	100.000	gpu0	power	80	W
counter	100.100	gpu0	power	312.5	W
counter	-	gpu0	total-energy	15	J
#end
