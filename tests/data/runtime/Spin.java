/** Calls spin() in a thread as often as it is told, and says when that has had time to be compiled. */
public class Spin implements Runnable {
  static long rounds, sum;

  static void spin() {
    for (int i = 0; i < 10000; i++) sum += i * i % 7;
  }

  public void run() {
    for (long round = 0; round < rounds; round++) {
      spin();
      if (round == 5000) System.out.println("started");
    }
  }

  public static void main(String[] args) {
    rounds = Long.parseLong(args[0]);
    new Thread(new Spin(), "pool worker").start();
  }
}
