// As `truth shares MS`. The standard library has frame pointers, and `rustc -O` leaves ours out.
use std::collections::HashMap;

const CLOCK_PROCESS_CPUTIME_ID: i32 = 2;

extern "C" {
    fn clock_gettime(clock: i32, now: *mut [i64; 2]) -> i32;
}

fn cpu_ns() -> i64 {
    let mut now = [0; 2];
    unsafe { clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &mut now) };
    now[0] * 1_000_000_000 + now[1]
}

#[inline(never)]
fn spend(ns: i64) -> i64 {
    let start_ns = cpu_ns();
    let mut counts: HashMap<String, usize> = HashMap::new();
    while cpu_ns() - start_ns < ns {
        for i in 0..2000 {
            *counts.entry(format!("k{}", i % 500)).or_default() += 1;
        }
    }
    cpu_ns() - start_ns
}

#[inline(never)]
fn first(ns: i64) {
    println!("first {}", spend(ns * 7 / 10));
}

#[inline(never)]
fn second(ns: i64) {
    println!("second {}", spend(ns * 3 / 10));
}

fn main() {
    let ns = std::env::args().nth(1).unwrap().parse::<i64>().unwrap() * 1_000_000;
    first(ns);
    second(ns);
    println!("total {}", cpu_ns());
}
