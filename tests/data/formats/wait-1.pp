
#perfpipe 1	host=vm	clock=monotonic	realtime_offset=1798594776.271710173
#tool	perfrec	0.1.0
event	1	wait	ns	wait
frame	1	m	-	-	[unsampled]
frame	2	m	-	-	[runnable]
stack	1	1,2
sample	5176.664561469	29446	29446	-	1	1	16534977	1	python3
sample	5176.668116160	29446	29446	-	1	1	2667399	1	python3
sample	5176.676101399	29446	29446	-	1	1	4392004	1	python3
sample	5176.685443243	29446	29446	-	1	1	8220892	1	python3
sample	5176.692076220	29446	29446	-	1	1	2400264	1	python3
sample	5176.696086207	29446	29446	-	1	1	3349410	1	python3
sample	5176.700100932	29446	29446	-	1	1	3550212	1	python3
sample	5176.706364020	29446	29446	-	1	1	5859745	1	python3
sample	5176.712086688	29446	29446	-	1	1	4035523	1	python3
sample	5176.721623010	29446	29446	-	1	1	7710026	1	python3
sample	5176.728122322	29446	29446	-	1	1	4733614	1	python3
sample	5176.732104373	29446	29446	-	1	1	2782832	1	python3
sample	5176.738030673	29446	29446	-	1	1	5273788	1	python3
sample	5176.742955582	29446	29446	-	1	1	3120023	1	python3
sample	5176.748773835	29446	29446	-	1	1	5345460	1	python3
sample	5176.756097950	29446	29446	-	1	1	3460186	1	python3
frame	3	p	-	-	<module>	-	/home/me/job.py	1
frame	4	p	-	-	_find_and_load	-	<frozen importlib._bootstrap>	1178
frame	5	p	-	-	_find_and_load_unlocked	-	<frozen importlib._bootstrap>	1149
frame	6	p	-	-	_load_unlocked	-	<frozen importlib._bootstrap>	690
frame	7	p	-	-	_LoaderBasics.exec_module	-	<frozen importlib._bootstrap_external>	940
frame	8	p	-	-	_call_with_frames_removed	-	<frozen importlib._bootstrap>	241
frame	9	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	46
frame	10	p	-	-	<module>	-	/usr/lib/python3.11/locale.py	16
frame	11	p	-	-	<module>	-	/usr/lib/python3.11/re/__init__.py	124
frame	12	p	-	-	<module>	-	/usr/lib/python3.11/enum.py	5
frame	13	p	-	-	<module>	-	/usr/lib/python3.11/functools.py	18
frame	14	p	-	-	<module>	-	/usr/lib/python3.11/collections/__init__.py	35
frame	15	p	-	-	_find_and_load_unlocked	-	<frozen importlib._bootstrap>	1140
frame	16	p	-	-	_find_spec	-	<frozen importlib._bootstrap>	1080
frame	17	p	-	-	PathFinder.find_spec	-	<frozen importlib._bootstrap_external>	1504
frame	18	p	-	-	PathFinder._get_spec	-	<frozen importlib._bootstrap_external>	1476
frame	19	p	-	-	FileFinder.find_spec	-	<frozen importlib._bootstrap_external>	1612
frame	20	p	-	-	_path_stat	-	<frozen importlib._bootstrap_external>	147
stack	2	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,11,4,5,6,7,8,12,4,5,6,7,8,13,4,5,6,7,8,14,4,15,16,17,18,19,20,2
sample	5176.779350559	29446	29446	-	1	1	19699827	2	python3
frame	21	p	-	-	<module>	-	/usr/lib/python3.11/collections/__init__.py	69
frame	22	p	-	-	ABCMeta.__new__	-	<frozen abc>	106
stack	3	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,11,4,5,6,7,8,12,4,5,6,7,8,13,4,5,6,7,8,21,22,2
sample	5176.787270103	29446	29446	-	1	1	6726446	3	python3
frame	23	p	-	-	<module>	-	/usr/lib/python3.11/re/__init__.py	125
frame	24	p	-	-	_handle_fromlist	-	<frozen importlib._bootstrap>	1234
frame	25	p	-	-	<module>	-	/usr/lib/python3.11/re/_compiler.py	16
frame	26	p	-	-	_LoaderBasics.exec_module	-	<frozen importlib._bootstrap_external>	936
frame	27	p	-	-	SourceLoader.get_code	-	<frozen importlib._bootstrap_external>	1069
frame	28	p	-	-	_compile_bytecode	-	<frozen importlib._bootstrap_external>	729
stack	4	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,23,24,8,4,5,6,7,8,25,4,5,6,26,27,28,2
sample	5176.811306394	29446	29446	-	1	1	11279118	4	python3
sample	5176.817747700	29446	29446	-	1	1	5720459	4	python3
frame	29	p	-	-	<module>	-	/usr/lib/python3.11/re/__init__.py	251
frame	30	p	-	-	<dictcomp>	-	/usr/lib/python3.11/re/__init__.py	251
stack	5	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,29,30,2
sample	5176.825742143	29446	29446	-	1	1	5486656	5	python3
frame	31	p	-	-	<module>	-	/usr/lib/python3.11/locale.py	47
frame	32	p	-	-	_load_unlocked	-	<frozen importlib._bootstrap>	676
frame	33	p	-	-	module_from_spec	-	<frozen importlib._bootstrap>	573
frame	34	p	-	-	BuiltinImporter.create_module	-	<frozen importlib._bootstrap>	778
stack	6	3,4,5,6,7,8,9,4,5,6,7,8,31,4,5,32,33,34,8,2
sample	5176.836086549	29446	29446	-	1	1	9500934	6	python3
frame	35	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	47
frame	36	p	-	-	_find_spec	-	<frozen importlib._bootstrap>	1058
stack	7	3,4,5,6,7,8,35,4,15,36,2
sample	5176.841368413	29446	29446	-	1	1	4057699	7	python3
frame	37	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	52
frame	38	p	-	-	<module>	-	/usr/lib/python3.11/warnings.py	200
stack	8	3,4,5,6,7,8,37,4,5,6,7,8,38,2
sample	5176.865738821	29446	29446	-	1	1	3091539	8	python3
frame	39	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	119
frame	40	p	-	-	<module>	-	/usr/lib/python3.11/selectors.py	60
frame	41	p	-	-	ABCMeta.__new__	-	<frozen abc>	107
stack	9	3,4,5,6,7,8,39,4,5,6,7,8,40,41,2
sample	5176.880157059	29446	29446	-	1	1	6469586	9	python3
sample	5177.081492057	29499	29499	-	1	1	23513	1	python3
dso	1	/usr/bin/python3.11	c561f3aa7232f2bd6ac6d56bd475f1c154a00486
frame	42	-	1	20a7b0	-
dso	2	/usr/lib/x86_64-linux-gnu/libc.so.6	f87f3a7b85ecfce76226e7540bdc6dff59f799d7
frame	43	-	2	27304	-
frame	44	-	2	27249	-
frame	45	-	1	20a916	-
frame	46	-	1	236cae	-
frame	47	-	1	23827f	-
frame	48	-	1	23849a	-
frame	49	-	1	23876f	-
frame	50	-	1	22aa5e	-
frame	51	-	1	22d402	-
frame	52	-	1	f9f1a	-
frame	53	-	1	1028a9	-
frame	54	p	-	-	<module>	-	/home/me/job.py	9
frame	55	p	-	-	fetch	-	/home/me/job.py	6
frame	56	-	1	1132eb	-
frame	57	-	1	11e3de	-
frame	58	-	1	1b50f7	-
frame	59	-	2	cec43	-
frame	60	m	-	-	[sleep]
stack	10	42,43,44,45,46,47,48,49,50,51,52,53,54,55,56,57,58,59,60
sample	5177.080999858	29446	29446	-	1	1	200062329	10	python3
sample	5177.084166793	29499	29499	-	1	1	2396465	1	sleep
frame	61	p	-	-	<module>	-	/home/me/job.py	10
frame	62	p	-	-	run	-	/usr/lib/python3.11/subprocess.py	548
frame	63	p	-	-	Popen.__init__	-	/usr/lib/python3.11/subprocess.py	1024
frame	64	p	-	-	Popen._execute_child	-	/usr/lib/python3.11/subprocess.py	1834
stack	11	61,62,63,64,2
sample	5177.084041748	29446	29446	-	1	1	2406599	11	python3
dso	3	/usr/bin/sleep	e3103c603f624119a9e5c025e4e5dc430f8519b0
frame	65	-	3	2620	-
frame	66	-	3	2557	-
frame	67	-	3	5f80	-
frame	68	-	3	64ae	-
frame	69	-	2	d3592	-
stack	12	65,43,44,66,67,68,69,59,60
sample	5177.184969902	29499	29499	-	1	1	100071223	12	sleep
stack	13	65,43,44,66,67,68,69,59,2
sample	5177.188044556	29499	29499	-	1	1	3074654	13	sleep
frame	70	p	-	-	run	-	/usr/lib/python3.11/subprocess.py	550
frame	71	p	-	-	Popen.communicate	-	/usr/lib/python3.11/subprocess.py	1199
frame	72	p	-	-	Popen.wait	-	/usr/lib/python3.11/subprocess.py	1262
frame	73	p	-	-	Popen._wait	-	/usr/lib/python3.11/subprocess.py	1997
frame	74	p	-	-	Popen._try_wait	-	/usr/lib/python3.11/subprocess.py	1955
frame	75	-	1	126a37	-
frame	76	-	1	2761a5	-
frame	77	-	2	d3313	-
frame	78	m	-	-	[child]
stack	14	42,43,44,45,46,47,48,49,50,51,52,53,61,70,71,72,73,74,56,75,76,77,78
sample	5177.188293620	29446	29446	-	1	1	104130916	14	python3
stack	15	42,43,44,45,46,47,48,49,50,51,52,53,61,70,71,72,73,74,56,75,76,77,2
sample	5177.191114754	29446	29446	-	1	1	2821134	15	python3
sample	5177.208065563	29446	29446	-	1	1	14913631	1	python3
sample	5177.221111753	29446	29446	-	1	1	9512269	1	python3
stack	16	1
sample	5177.222307357	29446	29446	-	1	1	146821	16	python3
sample	5177.222307357	29446	29446	-	1	1	884031	1	python3
sample	5176.670804309	29446	29446	-	1	1	1896162	1	python3
sample	5176.688961240	29446	29446	-	1	1	1447092	1	python3
sample	5176.752088058	29446	29446	-	1	1	2030613	1	python3
sample	5176.758751487	29446	29446	-	1	1	1500867	1	python3
frame	79	p	-	-	<module>	-	/usr/lib/python3.11/enum.py	1266
frame	80	p	-	-	EnumType.__new__	-	/usr/lib/python3.11/enum.py	554
stack	17	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,11,4,5,6,7,8,79,80,2
sample	5176.792245651	29446	29446	-	1	1	2902914	17	python3
frame	81	p	-	-	<module>	-	/usr/lib/python3.11/enum.py	1317
frame	82	p	-	-	Flag	-	/usr/lib/python3.11/enum.py	1341
stack	18	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,11,4,5,6,7,8,81,82,2
sample	5176.796197489	29446	29446	-	1	1	3364424	18	python3
frame	83	p	-	-	<module>	-	/usr/lib/python3.11/re/__init__.py	173
stack	19	3,4,5,6,7,8,9,4,5,6,7,8,10,4,5,6,7,8,83,2
sample	5176.820208403	29446	29446	-	1	1	1127956	19	python3
frame	84	p	-	-	FrozenImporter.exec_module	-	<frozen importlib._bootstrap>	982
frame	85	p	-	-	<module>	-	<frozen os>	1072
stack	20	3,4,5,6,7,8,35,4,5,6,84,85,22,2
sample	5176.848315193	29446	29446	-	1	1	5877057	20	python3
frame	86	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	49
frame	87	p	-	-	<module>	-	/usr/lib/python3.11/signal.py	14
frame	88	p	-	-	EnumType._convert_	-	/usr/lib/python3.11/enum.py	913
frame	89	p	-	-	EnumType._convert_.<locals>.<listcomp>	-	/usr/lib/python3.11/enum.py	916
frame	90	p	-	-	<lambda>	-	/usr/lib/python3.11/signal.py	16
stack	21	3,4,5,6,7,8,86,4,5,6,7,8,87,88,89,90,2
sample	5176.852273676	29446	29446	-	1	1	2832580	21	python3
frame	91	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	51
frame	92	p	-	-	SourceLoader.get_code	-	<frozen importlib._bootstrap_external>	1041
frame	93	p	-	-	_classify_pyc	-	<frozen importlib._bootstrap_external>	667
frame	94	p	-	-	_unpack_uint32	-	<frozen importlib._bootstrap_external>	87
stack	22	3,4,5,6,7,8,91,4,5,6,26,92,93,94,2
sample	5176.856220783	29446	29446	-	1	1	3055418	22	python3
frame	95	p	-	-	<module>	-	/usr/lib/python3.11/threading.py	9
stack	23	3,4,5,6,7,8,91,4,5,6,7,8,95,4,5,6,26,27,28,2
sample	5176.861233341	29446	29446	-	1	1	3988260	23	python3
frame	96	p	-	-	<module>	-	/usr/lib/python3.11/subprocess.py	104
frame	97	p	-	-	_find_and_load	-	<frozen importlib._bootstrap>	1175
stack	24	3,4,5,6,7,8,96,97,2
sample	5176.872192419	29446	29446	-	1	1	4505228	24	python3
#end	records=174	status=ok
