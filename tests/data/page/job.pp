
#perfpipe 1	host=node7	rank=0	clock=monotonic	realtime_offset=1700000000
event	1	cpu-clock	ns
event	2	wait	ns
event	3	gpu	ns
event	4	gpu-idle	ns
event	5	gpu-wait	ns
event	6	gpu-memory	bytes
event	7	gpu-alloc	bytes
event	8	energy	uJ
dso	1	/usr/bin/python3.12
dso	2	/usr/lib/python3/dist-packages/torch/lib/libtorch.so
frame	1	-	1	10	Py_RunMain
frame	2	p	-	-	main	-	/home/app/job.py	40
frame	3	p	-	-	step	-	/home/app/job.py	21
frame	4	p	-	-	_call_impl	-	/usr/lib/python3/dist-packages/torch/nn/module.py	9
frame	5	p	-	-	forward	-	/usr/lib/python3/dist-packages/torch/nn/linear.py	5
frame	6	-	2	20	at::mm(at::Tensor const&, at::Tensor const&)
frame	7	p	-	-	load	-	/home/app/job.py	9
frame	8	m	-	-	[sleep]
frame	9	g	-	-	gemm
frame	10	m	-	-	[autograd backward]
frame	11	p	-	-	wait	-	/usr/lib/python3.12/threading.py	3
frame	12	m	-	-	[lock]
frame	13	p	-	-	rare	-	/home/app/job.py	30
frame	14	m	-	-	[unsampled]
frame	15	p	-	-	step	-	/home/app/job.py	23
stack	1	1,2,3,4,5,6
stack	2	1,2,7
stack	3	1,2,7,8
stack	4	1,2,3,4,5,6,9
stack	5	1,2,3,4,5,10,9
stack	6	11,12
stack	7	1,2,7,13
stack	8	14
stack	9	1,2,15
label	10	cmdline	/usr/bin/python3 -u /home/app/job.py --token=hunter2
sample	100.0	10	10	-	1	100	999900000	2	python
sample	100.5	10	10	-	1	1	100000	7	python
sample	104.0	10	10	-	2	1	3000000000	3	python
sample	105.0	10	10	-	1	200	2000000000	1	python
sample	107.0	10	10	-	1	50	500000000	9	python
sample	-	10	-	-	1	0	100000000	8	python
sample	108.0	10	11	-	2	1	8000000000	6	pool
sample	104.0	10	10	-	3	1	1000000000	4	python	0	7
sample	105.0	10	10	-	3	1	3000000000	5	python	0	9
sample	100.0	10	10	-	4	1	4000000000	2	python
sample	107.0	10	10	-	5	1	500000000	9	python
sample	104.0	10	10	-	6	1	3145728	1	python
sample	104.0	10	10	-	7	4	2147483648	1	python
sample	104.0	10	10	-	8	1	15000000	4	python
#end

#perfpipe 1	host=node8	rank=1	clock=monotonic	realtime_offset=1699999200
frame	1	p	-	-	main	-	/home/app/job.py	41
frame	2	p	-	-	save	-	/home/app/job.py	34
stack	1	1,2
sample	906.5	10	10	-	cpu-clock(ns)	40	400000000	1	python
#end
