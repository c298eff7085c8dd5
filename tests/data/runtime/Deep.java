/** Works 500 calls deep, and overflows its stack now and then, as a JVM must survive. */
public class Deep {
  static long sum;

  static void work() {
    for (int i = 0; i < 1000000; i++) sum += i * i % 7;
  }

  static void descend(int depth) {
    if (depth == 0) work();
    else descend(depth - 1);
  }

  public static void main(String[] args) {
    int overflows = 0;
    for (int round = 0; round < 400; round++) {
      try {
        descend(round % 20 == 0 ? -1 : 500);
      } catch (StackOverflowError e) {
        overflows++;
      }
    }
    System.out.println(overflows);
  }
}
