// As `truth shares MS`.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Truth {
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static int sink;

	static long spend(long ns) {
		long start = THREADS.getCurrentThreadCpuTime();
		while (THREADS.getCurrentThreadCpuTime() - start < ns)
			for (int i = 0; i < 100000; i++)
				sink = sink * 31 + i;
		return THREADS.getCurrentThreadCpuTime() - start;
	}

	static long first(long ns) {
		return spend(ns * 7 / 10);
	}

	static long second(long ns) {
		return spend(ns * 3 / 10);
	}

	public static void main(String[] words) {
		long ns = Long.parseLong(words[0]) * 1000000;
		System.out.printf("first %d%nsecond %d%n", first(ns), second(ns));
		System.out.println("total " + ProcessHandle.current().info().totalCpuDuration().get().toNanos());
	}
}
