//! Sign-in, and what the page refuses.

use std::sync::atomic::Ordering::SeqCst;

use capcard::{TicketState, block_on};

use super::fixture::Shop;

#[test]
fn nothing_shows_or_changes_before_sign_in() {
    let shop = Shop::new();
    let (id, token) = (shop.mail("private"), shop.register("manager", "operator"));
    let ticket = format!("/tickets/{id}");
    // A token is not a cookie.
    let with_token = shop.client.with("Cookie", &format!("capcard_session={token}"));
    for client in [&shop.client, &with_token] {
        for path in ["/", &ticket, "/tickets/0", "/history", "/operations"] {
            let reply = client.get(path);
            assert_eq!((reply.status, &*reply.body), (303, ""), "{path}");
            client.get(reply.header("location")).says(200, &["Token", "Sign in"]);
        }
        client.answer(&id, "approve", "").says(401, &["not signed in"]).lacks(&["private"]);
    }
    shop.assert_unanswered(&id);
}

#[test]
fn sign_in_leads_back_to_the_request_and_never_to_another_site() {
    let shop = Shop::new();
    let token = format!(" {}\r\n", shop.register("manager", "manager"));
    let form = shop.client.get(shop.client.get("/tickets/ab12").header("location"));
    assert_eq!(form.values(r#"name="next" value=""#), ["/tickets/ab12"]);
    for (next, location) in [
        ("/tickets/ab12", "/tickets/ab12"),
        ("/?tool=refund", "/?tool=refund"),
        ("//other.example", "/"),
        ("/\\other.example", "/"),
        ("https://other.example", "/"),
        ("/tickets/../../x", "/"),
        ("/tickets/%2e%2e/%2e%2e/x", "/"),
        ("/history\r\nSet-Cookie: a=b", "/"),
    ] {
        let reply = shop.client.post("/sign-in", &[("token", &token), ("next", next)]);
        assert_eq!(reply.header("location"), location, "{next}");
    }
}

#[test]
fn the_cookie_is_hidden_from_scripts_and_secure_off_loopback() {
    let shop = Shop::with(|page| page.allow_host("Desk.example").unwrap());
    let token = shop.register("manager", "manager");
    let remote = shop.client.with("Host", "desk.example:8443");
    for (client, end) in [(&shop.client, ""), (&remote, "; Secure")] {
        let reply = client.post("/sign-in", &[("token", &token)]);
        let cookie = reply.header("set-cookie");
        assert!(
            cookie.ends_with(&format!("Max-Age=43200; HttpOnly; SameSite=Lax{end}")),
            "{cookie}"
        );
        assert!(!cookie.contains(&token));
    }
}

#[test]
fn a_session_ends_by_sign_out_by_removal_and_by_time() {
    let shop = Shop::new();
    let id = shop.mail("hello");
    let [leaver, removed, sleeper] = ["a", "b", "c"].map(|name| shop.person(name, "manager"));
    assert!(leaver.post("/sign-out", &[]).header("set-cookie").contains("Max-Age=0"));
    block_on(shop.registry().remove("b")).unwrap();
    shop.register("b", "manager");
    for client in [&leaver, &removed] {
        assert_eq!(client.get("/").status, 303);
        client.answer(&id, "approve", "").says(401, &["not signed in"]);
    }
    sleeper.get("/").says(200, &["hello", "Sign out"]);
    shop.store.hours_ahead.store(13, SeqCst);
    sleeper.answer(&id, "approve", "").says(401, &["not signed in"]);
    shop.assert_unanswered(&id);
}

#[test]
fn a_get_changes_nothing() {
    let shop = Shop::new();
    let (id, person) = (shop.mail("hello"), shop.person("manager", "operator"));
    let token = shop.register("other", "manager");
    let before = shop.store.transactions.load(SeqCst);
    for (path, status) in [
        ("/", 200),
        ("/history", 200),
        ("/operations", 200),
        (&*format!("/tickets/{id}?answer=approve"), 200),
        (&*format!("/sign-in?token={token}"), 200),
        ("/sign-out", 405),
        ("/operations/suspend?card=shop&tool=ship", 405),
    ] {
        let reply = person.get(path);
        assert_eq!((reply.status, reply.header("set-cookie")), (status, ""), "{path}");
    }
    assert_eq!(shop.store.transactions.load(SeqCst), before);
}

#[test]
fn cross_site_posts_are_refused() {
    let shop = Shop::new();
    let id = shop.mail("hello");
    let person = shop.person("manager", "operator").with("Host", "localhost:8470");
    let own = person.with("Origin", "http://localhost:8470");
    for client in [
        own.with("Sec-Fetch-Site", "cross-site"),
        own.with("Sec-Fetch-Site", "same-site"),
        own.with("Origin", "https://other.example"),
        person.with("Origin", "http://localhost:8471"),
        person.with("Origin", "http://localhost:8470.other.example"),
        person.with("Origin", "null"),
    ] {
        client.answer(&id, "approve", "").says(403, &["another site"]);
        for path in ["/sign-in", "/sign-out", "/operations/suspend"] {
            client.post(path, &[]).says(403, &["another site"]);
        }
    }
    shop.assert_unanswered(&id);
    // A link in a notice is a cross-site GET.
    person.with("Sec-Fetch-Site", "cross-site").get("/").says(200, &["hello"]);
    assert_eq!(own.answer(&id, "approve", "").status, 303);
    assert_eq!(shop.ticket(&id).state(), TicketState::Approved);
}

#[test]
fn a_foreign_host_is_refused() {
    let shop = Shop::new();
    let (id, person) = (shop.mail("private"), shop.person("manager", "manager"));
    let names =
        ["other.example", "localhost.other.example", "127.0.0.1.example", "a@localhost", ""];
    let repeated = person.with("Host", "localhost").with("Host", "other.example");
    for client in names.map(|name| person.with("Host", name)).iter().chain([&repeated]) {
        client.get("/").says(403, &["host name"]).lacks(&["private"]);
        client.answer(&id, "approve", "").says(403, &["host name"]);
    }
    shop.assert_unanswered(&id);
    for name in ["LOCALHOST:9", "[::1]:8470"] {
        person.with("Host", name).get("/").says(200, &["private"]);
    }
}

#[test]
fn no_response_may_be_framed_cached_or_run_another_script() {
    let shop = Shop::new();
    let person = shop.person("manager", "manager");
    let foreign = person.with("Host", "other.example").get("/");
    let replies = ["/", "/sign-in", "/sign-out", "/nowhere", "/page.js"].map(|it| person.get(it));
    for reply in replies.iter().chain([&foreign, &shop.client.get("/")]) {
        let policy = reply.header("content-security-policy");
        for part in ["default-src 'none';", "script-src 'self';", "frame-ancestors 'none'"] {
            assert!(policy.contains(part), "{reply:?}");
        }
        assert_eq!(reply.header("x-frame-options"), "DENY");
        assert_eq!(reply.header("cache-control"), "no-store");
    }
}

#[test]
fn wrong_tokens_are_limited_and_right_ones_are_not() {
    let shop = Shop::new();
    let token = shop.register("manager", "manager");
    let people: Vec<_> = (0..15).map(|_| shop.client.signed_in("/sign-in", &token)).collect();
    let guess = || shop.client.post("/sign-in", &[("token", "guess")]);
    for _ in 0..10 {
        guess().says(401, &["not valid"]).lacks(&["guess"]);
    }
    let limited = (0..10).map(|_| guess()).find(|reply| reply.status != 401).unwrap();
    assert_eq!(limited.says(429, &["Too many"]).header("retry-after"), "5");
    people[0].get("/").says(200, &["Inbox"]);
    shop.client.signed_in("/sign-in", &token).get("/").says(200, &["Inbox"]);
}

#[test]
fn large_and_malformed_forms_are_refused() {
    let shop = Shop::new();
    let (id, person) = (shop.mail("hello"), shop.person("manager", "manager"));
    let path = format!("/tickets/{id}");
    person.send("POST", &path, "Content-Length: 9999999\r\n\r\n").says(413, &["too large"]);
    let body = format!("answer=approve&comment={}", "x".repeat(33_000));
    let chunked =
        format!("Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    person.send("POST", &path, &chunked).says(413, &["too large"]);
    person.answer(&id, "approve", &"x".repeat(2_001)).says(400, &["2,000 characters"]);
    person.answer(&id, "yes", "").says(422, &["Not understood"]);
    person.post(&path, &[("answer", "reject"), ("answer", "approve")]).says(422, &[]);
    person.get("/tickets/%00").says(404, &["No such request"]);
    shop.assert_unanswered(&id);
    assert_eq!(person.answer(&id, "approve", &"😀".repeat(2_000)).status, 303);
}

#[test]
fn single_sign_on_needs_the_option_the_secret_and_one_registered_name() {
    let secret = "0123456789abcdef0123456789abcdef";
    let shop = Shop::with(|page| page.single_sign_on("X-Email", secret).unwrap());
    let (id, token) = (shop.mail("private"), shop.register("lead@shop.example", "manager"));
    let named = shop.client.with("X-Email", "Lead@shop.example");
    let proxy = shop.client.with("Capcard-Proxy-Secret", secret);
    let person = named.with("Capcard-Proxy-Secret", secret);
    for (client, status) in [
        (&named, 401),
        (&proxy, 401),
        (&named.with("Capcard-Proxy-Secret", "wrong"), 401),
        (&person.with("X-Email", "lead@shop.example"), 401),
        (&proxy.with("X_Email", "lead@shop.example"), 401),
        (&proxy.with("X-Email", "stranger@shop.example"), 403),
        (&proxy.with("X-Email", "lead@ſhop.example"), 403),
    ] {
        client.get("/").says(status, &["signed in"]).lacks(&["private"]);
        client.answer(&id, "approve", "").says(status, &["signed in"]);
    }
    shop.client.post("/sign-in", &[("token", &token)]).says(403, &["no tokens"]);
    shop.assert_unanswered(&id);
    assert_eq!(person.answer(&id, "approve", "").status, 303);
    assert_eq!(shop.ticket(&id).answered_by(), Some("lead@shop.example"));
    block_on(shop.registry().remove("lead@shop.example")).unwrap();
    person.get("/").says(403, &["not registered"]);

    let plain = Shop::new();
    plain.register("lead@shop.example", "manager");
    let client = plain.client.with("X-Email", "lead@shop.example");
    assert_eq!(client.with("Capcard-Proxy-Secret", secret).get("/").status, 303);
}

#[test]
fn a_host_mounts_it_under_a_path() {
    let shop = Shop::served_by(|page, listener| async move {
        listener.set_nonblocking(true)?;
        let host = axum::Router::new().nest("/staff/approvals", page.router());
        axum::serve(tokio::net::TcpListener::from_std(listener)?, host).await
    });
    let (id, base) = (shop.mail("hello"), "/staff/approvals");
    let sign_in = shop.client.get(base).header("location").to_owned();
    assert_eq!(sign_in, "/staff/approvals/sign-in");
    let token = shop.register("manager", "operator");
    let reply = shop.client.post(&sign_in, &[("token", &token)]);
    assert_eq!(reply.header("location"), base);
    assert!(reply.header("set-cookie").contains("Path=/staff/approvals;"));

    let (person, ticket) =
        (shop.client.signed_in(&sign_in, &token), format!("{base}/tickets/{id}"));
    for path in [base, &ticket, "/staff/approvals/history", "/staff/approvals/operations"] {
        let page = person.get(path);
        let links = [page.values("href=\""), page.values("src=\""), page.values("action=\"")];
        for link in links.concat().iter().filter(|link| !link.starts_with('#')) {
            assert!(link.starts_with(base), "{link}");
            assert!([200, 405].contains(&person.get(link).status), "{link}");
        }
    }
    assert_eq!(person.post(&ticket, &[("answer", "approve")]).header("location"), ticket);
    assert_eq!(shop.ticket(&id).state(), TicketState::Approved);
}

#[test]
fn a_proxy_may_keep_or_strip_the_public_path_and_rewrite_the_host() {
    let shop = Shop::with(|page| page.public_url("https://desk.example/approvals/").unwrap());
    let token = shop.register("manager", "manager");
    let browser = shop.client.with("Origin", "https://desk.example");
    for client in [&browser, &browser.with("Host", "desk.example")] {
        for path in ["/sign-in", "/approvals/sign-in"] {
            let reply = client.post(path, &[("token", &token)]);
            assert_eq!(reply.header("location"), "/approvals");
            assert!(reply.header("set-cookie").ends_with("; Secure"));
        }
    }
    browser.signed_in("/sign-in", &token).get("/approvals/").says(200, &["Inbox"]);
}
