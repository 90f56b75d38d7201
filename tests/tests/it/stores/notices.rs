//! The queue of notices, and the webhooks that carry them.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use capcard::internal::NoticeSender;
use capcard::store::Store;
use capcard::{Answer, block_on};
use capcard_approvals::{Webhook, WebhookError};
use serde_json::{Value, json};

use super::bank::{HOUR, redeem};
use super::shop::{Shop, ask, from_finance};
use super::site::{Site, eventually};

on_stores!([memory, sqlite, postgres] [
    each_event_is_queued_once,
    a_notice_outlasts_crashes_with_growing_pauses,
    two_servers_send_each_notice_once,
]);

const SECRET: &str = "whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh";
const NEW_SECRET: &str = "whsec_YmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmJiYmI=";
const PAGE: &str = "https://shop.example/approvals/";

/// Longer than the sender takes to look at the queue again.
const QUIET: Duration = Duration::from_millis(800);

/// The event and the ticket of each notice that is due, which it then takes as delivered.
fn drain(shop: &Shop) -> Vec<String> {
    let sender = sender(shop);
    let mut events = Vec::new();
    while let Some(notice) = block_on(sender.take()).unwrap() {
        events.push(format!("{} {}", notice.event(), notice.ticket()));
        block_on(sender.delivered(notice)).unwrap();
    }
    events
}

/// A lock on PostgreSQL is freed a moment after it is dropped.
fn sender(shop: &Shop) -> NoticeSender {
    eventually(|| {
        block_on(NoticeSender::start(shop.store.clone())).unwrap().ok_or("nothing to send")
    })
}

fn each_event_is_queued_once(site: Site) {
    let shop = Shop::on(&site);
    let (acme, ended) = (shop.chat("acme"), shop.chat("ended"));
    let [paid, rejected, void, unused] = ["a", "b", "c", "d"].map(|to| ask(&acme, "pay", to));
    let (half, orphan) = (ask(&acme, "give_credit", "e"), ask(&ended, "pay", "f"));
    assert_eq!(ask(&acme, "pay", "a"), paid);
    assert_eq!(
        drain(&shop),
        [&paid, &rejected, &void, &unused, &half, &orphan].map(|it| format!("opened {it}"))
    );

    shop.answer(&half, from_finance("first"));
    shop.answer(&paid, Answer::approve("manager"));
    shop.answer(&rejected, Answer::reject("manager"));
    shop.answer(&unused, Answer::approve("manager"));
    assert_eq!(redeem(&acme, &paid), "ran");
    block_on(shop.approvals.void(&void)).unwrap();
    block_on(ended.end()).unwrap();
    assert_eq!(
        drain(&shop),
        [format!("approved {paid}"), format!("rejected {rejected}"), format!("approved {unused}")]
    );

    shop.wait(HOUR);
    shop.prune();
    block_on(shop.approvals.void(&half)).unwrap();
    assert_eq!(drain(&shop), [format!("expired {half}")]);
    assert!(shop.store.list("i/n/").unwrap().is_empty());
}

fn a_notice_outlasts_crashes_with_growing_pauses(site: Site) {
    let shop = Shop::on(&site);
    let ticket = ask(&shop.chat("acme"), "pay", "a");
    block_on(shop.approvals.void(&ticket)).unwrap();
    let mut ids = Vec::new();
    for pause in [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900] {
        let sending = sender(&shop);
        assert!(block_on(NoticeSender::start(shop.store.clone())).unwrap().is_none());
        ids.push(block_on(sending.take()).unwrap().unwrap().id());
        shop.wait(Duration::from_secs(pause / 2));
        // The real clock runs too, so only long pauses are sure to be unfinished.
        assert!(pause < 64 || block_on(sending.take()).unwrap().is_none());
        shop.wait(Duration::from_secs(pause - pause / 2));
    }
    assert!(ids.iter().all(|id| *id == ids[0]));
    shop.wait(HOUR * 72);
    assert!(block_on(sender(&shop).take()).unwrap().is_none());
}

#[test]
fn a_queue_that_nobody_serves_is_pruned() {
    let shop = Shop::on(&Site::memory());
    ask(&shop.chat("acme"), "pay", "a");
    for (hours, left) in [(71, 2), (1, 1), (1, 0)] {
        shop.wait(HOUR * hours);
        shop.prune();
        assert_eq!(shop.store.list("i/n/").unwrap().len(), left);
    }
}

/// A request that waits for its answer.
struct Request {
    line: String,
    headers: BTreeMap<String, String>,
    body: String,
    stream: TcpStream,
}

impl Request {
    fn read(stream: TcpStream) -> Self {
        let mut reader = BufReader::new(&stream);
        let mut lines = reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty());
        let line = lines.next().unwrap();
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let mut body = String::new();
        reader.take(headers["content-length"].parse().unwrap()).read_to_string(&mut body).unwrap();
        Self { line, headers, body, stream }
    }

    fn answer(mut self, status: &str) -> Self {
        write!(self.stream, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            .unwrap();
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

struct Receiver {
    url: String,
    requests: mpsc::Receiver<Request>,
}

impl Receiver {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hook/token-7", listener.local_addr().unwrap());
        let (send, requests) = mpsc::channel();
        std::thread::spawn(move || {
            listener.incoming().all(|it| send.send(Request::read(it.unwrap())).is_ok())
        });
        Self { url, requests }
    }

    fn webhook(&self) -> Webhook {
        Webhook::new(&self.url, format!("{SECRET} {NEW_SECRET}"), PAGE).unwrap()
    }

    fn next(&self) -> Request {
        self.requests.recv_timeout(Duration::from_secs(20)).unwrap()
    }

    fn stays_quiet(&self, time: Duration) -> bool {
        self.requests.recv_timeout(time).is_err()
    }
}

/// Delivers until the result is dropped.
fn serve(webhook: Webhook, store: Arc<dyn Store>) -> mpsc::Sender<()> {
    let (running, stop) = mpsc::channel();
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.spawn(webhook.deliver(store));
        runtime.block_on(runtime.spawn_blocking(move || stop.recv()))
    });
    running
}

fn two_servers_send_each_notice_once(site: Site) {
    let (shop, receiver) = (Shop::on(&site), Receiver::start());
    let ticket = ask(&shop.chat("acme"), "pay", "a secret account");
    let _servers = [(); 2].map(|()| serve(receiver.webhook(), site.open()));
    let slow = receiver.next();
    assert!(receiver.stays_quiet(QUIET * 2), "it was sent twice at once");
    let first = slow.answer("307 Temporary Redirect\r\nlocation: /elsewhere");
    let again = receiver.next().answer("204 No Content");
    assert_eq!(again.line, "POST /hook/token-7 HTTP/1.1");
    assert_eq!(
        (&first.headers["webhook-id"], &first.body),
        (&again.headers["webhook-id"], &again.body)
    );
    assert!(first.headers["webhook-timestamp"] < again.headers["webhook-timestamp"]);
    let url = format!("{PAGE}tickets/{ticket}");
    let data = json!({"ticket": ticket, "card": "shop", "tool": "pay", "principal": {"tenant": "acme"}, "url": url});
    assert_eq!(
        again.json(),
        json!({"type": "ticket.opened", "timestamp": again.json()["timestamp"], "data": data})
    );

    shop.answer(&ticket, Answer::reject("manager"));
    let rejected = receiver.next().answer("200 OK");
    assert_eq!(rejected.json()["type"], "ticket.rejected");
    assert_ne!(rejected.headers["webhook-id"], again.headers["webhook-id"]);
    eventually(|| shop.store.list("i/n/").unwrap().is_empty().then_some(()).ok_or("still queued"));
    assert!(receiver.stays_quiet(Duration::ZERO));
}

#[test]
fn a_receiver_that_is_gone_gets_no_more_and_the_notice_is_kept() {
    let (shop, receiver) = (Shop::on(&Site::memory()), Receiver::start());
    let acme = shop.chat("acme");
    ask(&acme, "pay", "a");
    let _first = serve(receiver.webhook(), shop.store.clone());
    let gone = receiver.next().answer("410 Gone");
    shop.wait(HOUR / 60);
    ask(&acme, "pay", "b");
    assert!(receiver.stays_quiet(QUIET));
    let _restarted = serve(receiver.webhook(), shop.store.clone());
    assert_eq!(receiver.next().answer("200 OK").body, gone.body);
}

#[test]
fn chat_text_holds_no_mention_markup_or_other_link() {
    let (shop, receiver) = (Shop::on(&Site::memory()), Receiver::start());
    let tenant = "<!channel> @here *a* _b_ `c` [d](http://e.example) &\n\u{202e}";
    let ticket = ask(&shop.chat(tenant), "give_credit", "a secret account");
    let _server = serve(receiver.webhook().chat_text(), shop.store.clone());
    let shown =
        "&lt;!channel&gt; ＠here ＊a＊ ＿b＿ ｀c｀ ［d］(http：／／e․example) &amp;＼n＼u202e";
    let text =
        format!("Approval needed: give_credit on shop for tenant={shown}\n{PAGE}tickets/{ticket}");
    assert_eq!(receiver.next().answer("200 OK").json(), json!({"text": text}));
}

#[test]
fn a_bad_setting_is_named_and_no_secret_is_shown() {
    let url = "http://hooks.example/token-7";
    for bad in ["", "hooks.example/token-7", "ftp://hooks.example/token-7"] {
        assert_eq!(Webhook::new(bad, SECRET, PAGE).unwrap_err(), WebhookError::Url);
    }
    let (long, one_bad) = (format!("whsec_{}", "YWFh".repeat(22)), format!("{SECRET} whsec_!"));
    for bad in ["", "token-7", "whsec_YWFh", &long, &one_bad] {
        assert_eq!(Webhook::new(url, bad, PAGE).unwrap_err(), WebhookError::Secret);
    }
    for bad in ["/approvals", "https://a:b@shop.example", "https://shop.example/?a"] {
        assert_eq!(Webhook::new(url, SECRET, bad).unwrap_err(), WebhookError::PageUrl);
    }
    let webhook = Webhook::new(url, format!("{SECRET}\r\n"), PAGE).unwrap();
    assert_eq!(format!("{webhook:?}"), "Webhook { is_chat_text: false, .. }");
}

#[test]
#[ignore = "needs Python's standardwebhooks: .ci/steps/36-notices"]
fn the_standards_library_accepts_either_secret_and_no_other() {
    let (shop, receiver) = (Shop::on(&Site::memory()), Receiver::start());
    ask(&shop.chat("é \"😀\""), "pay", "a");
    let python =
        std::env::var_os("CAPCARD_WEBHOOK_PYTHON").expect("CAPCARD_WEBHOOK_PYTHON names a Python");
    let _server = serve(receiver.webhook(), shop.store.clone());
    let sent = receiver.next().answer("200 OK");
    let verify = |secret: &str, body: &str| {
        let script = capcard_tests::repository("scripts/check_webhook.py");
        let mut command = Command::new(&python);
        command.arg(script).args([secret, &json!(sent.headers).to_string(), body]);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
    };
    assert_eq!([verify(SECRET, &sent.body), verify(NEW_SECRET, &sent.body)], ["verified"; 2]);
    let forged = [
        verify(&SECRET.replace("YWFh", "Y2Nj"), &sent.body),
        verify(SECRET, &sent.body.replace("pay", "buy")),
    ];
    assert_eq!(forged, ["No matching signature found"; 2]);
}
