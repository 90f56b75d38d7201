//! Each limit, and each way for a short input to stand for a huge one, on a 2 MiB stack.
//!
//! Nothing here reads a clock. CI runs each test again alone, with 1 GiB and a bound on CPU time.

mod calls;
mod cards;
mod work;

use serde_json::{Value, json};

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn nested(open: &str, core: &str, close: &str, levels: usize) -> String {
    format!("{}{core}{}", open.repeat(levels), close.repeat(levels))
}

/// `count` parts, with commas between them.
fn many(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect::<Vec<_>>().join(",")
}

/// A card whose one tool, `t`, has these `args` and must meet `require`.
fn card(args: Value, require: &str) -> Value {
    let rules = json!([{"require": require, "reason": "untrue"}]);
    json!({"name": "c", "tools": [{"name": "t", "args": args, "rules": rules}]})
}
