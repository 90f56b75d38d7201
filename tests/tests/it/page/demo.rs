//! `refund-desk approvals`, from its terminal to its page and back.

use std::io::{BufRead, BufReader};
use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use capcard_tests::{binary, fences};
use tempfile::TempDir;

use super::client::Client;

fn command(folder: &TempDir) -> Command {
    let mut command = Command::new(binary("refund-desk"));
    command.env_clear().env("TMPDIR", folder.path()).env("HOME", folder.path());
    command.current_dir(folder).arg("approvals");
    command
}

struct Demo {
    child: Child,
    lines: Receiver<String>,
    printed: String,
    folder: TempDir,
}

impl Demo {
    fn start(options: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut child = command(&folder).args(options).stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, printed: String::new(), folder }
    }

    /// The rest of the next line that holds `words`.
    #[track_caller]
    fn after(&mut self, words: &str) -> String {
        loop {
            let Ok(line) = self.lines.recv_timeout(Duration::from_secs(20)) else {
                panic!("no {words:?} after: {}", self.printed)
            };
            self.printed += &format!("{line}\n");
            if let Some((_, rest)) = line.split_once(words) {
                return rest.trim().to_owned();
            }
        }
    }

    fn address(&mut self) -> SocketAddr {
        self.after("Open http://").split(' ').next().unwrap().parse().unwrap()
    }

    fn sign_in(&mut self) -> [Client; 4] {
        let visitor = Client::new(self.address());
        ["manager", "finance-1", "finance-2", "operator"]
            .map(|name| visitor.signed_in("/sign-in", &self.after(name)))
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn ticket(person: &Client, order: &str) -> String {
    let mut ids = person.get("/").values("href=\"/tickets/").into_iter();
    ids.find(|id| person.get(&format!("/tickets/{id}")).text().contains(order)).unwrap()
}

#[test]
fn each_refund_is_paid_once_its_people_have_approved() {
    let mut demo = Demo::start(&["--listen", "0"]);
    let [manager, first, second, operator] = demo.sign_in();
    let [over, receipt, large] = ["o-3", "o-2", "o-5"].map(|order| ticket(&manager, order));

    assert_eq!(first.answer(&large, "approve", "The carrier lost it.").status, 303);
    demo.after("1 of 2 from finance");
    for person in [&first, &manager, &operator] {
        person.answer(&large, "approve", "").says(403, &["not counted"]);
    }
    assert_eq!(second.answer(&over, "approve", "").status, 303);
    demo.after("0 of 1 from manager");
    assert!(!demo.printed.contains("Refunded"), "{}", demo.printed);
    assert_eq!(manager.answer(&over, "approve", "").status, 303);
    assert_eq!(demo.after("  total"), "$150.00");

    manager.get(&format!("/tickets/{receipt}")).says(200, &["a document or a tool's output"]);
    assert_eq!(manager.answer(&receipt, "reject", "Nobody asked.\u{1b}[2J").status, 303);
    demo.after("approval_rejected");
    assert_eq!(demo.after("  total"), "$150.00");

    assert_eq!(second.answer(&large, "approve", "").status, 303);
    assert_eq!(demo.after("  total"), "$2550.00");
    demo.after("No refund waits");
    operator.get("/history").says(200, &["the call ran", "finance-2 approved", "rejected"]);
    operator.get("/operations").says(200, &["daily-refunds"]);

    let blocks = fences("docs/refund-desk.md");
    let shown = blocks.iter().find(|(_, text)| text.starts_with("The refund of")).unwrap();
    assert!(shown.1.split("\n…\n").all(|part| demo.printed.contains(part)), "{}", demo.printed);
    assert!(!demo.printed.contains('\u{1b}'));
    assert_eq!(std::fs::read_dir(&demo.folder).unwrap().count(), 0);
}

#[test]
fn an_approved_refund_waits_out_a_suspension() {
    let mut demo = Demo::start(&["--listen", "0"]);
    let [manager, _, _, operator] = demo.sign_in();
    let form = [("card", "refund-desk"), ("tool", "issue_refund")];
    assert_eq!(operator.post("/operations/suspend", &form).status, 303);
    assert_eq!(manager.answer(&ticket(&manager, "o-3"), "approve", "").status, 303);
    demo.after("An operator has suspended this tool");
    assert!(!demo.printed.contains("Refunded"), "{}", demo.printed);
    assert_eq!(operator.post("/operations/lift", &form).status, 303);
    assert_eq!(demo.after("  total"), "$150.00");
}

#[test]
fn a_busy_default_port_gives_way_to_a_free_one() {
    // If this fails, the port is busy already.
    let _holder = TcpListener::bind("127.0.0.1:8470");
    let mut demo = Demo::start(&[]);
    demo.after("Port 8470 is in use");
    let address = demo.address();
    assert!(address.ip().is_loopback() && address.port() != 8470);
    Client::new(address).get("/sign-in").says(200, &[]);
}

#[test]
fn options_that_cannot_work_stop_it_and_name_the_cause() {
    let (folder, holder) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    for (options, cause) in [
        (["--listen", &holder.local_addr().unwrap().to_string()], "cannot listen on 127.0.0.1"),
        (["--listen", "0.0.0.0:0"], "only on loopback"),
        (["--store", "store.db"], "in memory"),
        (["--orders", "orders.db"], "in memory"),
    ] {
        let output = command(&folder).args(options).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(2) && error.contains(cause), "{cause}: {error}");
    }
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
