/** Says when spin() has had time to be compiled, and goes on until it is killed. */
public class Spin {
  static long sum;

  static void spin() {
    for (int i = 0; i < 10000; i++) sum += i * i % 7;
  }

  public static void main(String[] args) {
    for (long round = 0; ; round++) {
      spin();
      if (round == 5000) System.out.println("started");
    }
  }
}
