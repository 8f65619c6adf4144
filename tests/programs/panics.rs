//! Panics or waits in the way that its first argument names. The second is a number for the messages.
use std::sync::{mpsc, Arc, Barrier, Mutex};

struct Brittle(usize);

impl Drop for Brittle {
    fn drop(&mut self) {
        assert!(self.0 == 0, "{} crates were dropped", self.0);
    }
}

#[inline(never)]
fn fail(how: &str, number: usize) -> usize {
    match how {
        "index" => vec![1, 2][number],
        "parse" => how.parse().unwrap(),
        "none" => how.find('?').unwrap(),
        "literal" => panic!("the shop is shut"),
        "value" => std::panic::panic_any(number),
        _ => 0,
    }
}

struct Fuse;

impl Drop for Fuse {
    fn drop(&mut self) {
        std::process::abort();
    }
}

fn deadlock() {
    let shared = Arc::new((Mutex::new(()), Mutex::new(()), Barrier::new(2)));
    let other = shared.clone();
    std::thread::spawn(move || {
        let _held = other.1.lock();
        other.2.wait();
        drop(other.0.lock());
    });
    let _held = shared.0.lock();
    shared.2.wait();
    println!("ready");
    drop(shared.1.lock());
}

/// The workers take turns at the channel, so one of them waits for work with the lock held.
fn serve() {
    let (sender, receiver) = mpsc::channel::<()>();
    let receiver = Arc::new(Mutex::new(receiver));
    for _ in 0..3 {
        let receiver = receiver.clone();
        std::thread::spawn(move || while receiver.lock().unwrap().recv().is_ok() {});
    }
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    println!("ready");
    while listener.accept().is_ok() && sender.send(()).is_ok() {}
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let number = words.get(2).map_or(7, |word| word.parse().unwrap());
    match words[1].as_str() {
        "deadlock" => deadlock(),
        "serve" => serve(),
        "abort" => {
            drop(std::panic::catch_unwind(|| fail("index", number)));
            std::process::abort()
        }
        "thread" => drop(std::thread::spawn(move || fail("index", number)).join()),
        "hook" => {
            std::panic::set_hook(Box::new(|_| std::process::abort()));
            fail("index", number);
        }
        "drop" => {
            let _brittle = Brittle(number);
            fail("index", number);
        }
        "fuse" => {
            let _fuse = Fuse;
            fail(if number > 0 { "index" } else { "literal" }, number);
        }
        how => println!("{}", fail(how, number)),
    }
}
