//! Random cards and transcripts, as plain data and as the JSON that the gate reads.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::hostile::language::term::{self, Generator, Term, Type};
use crate::hostile::pick;

pub const TOOLS: [&str; 3] = ["a", "b", "c"];
/// In minutes, as all times here are.
pub const TICKET_LIFE: u32 = 6;

#[derive(Debug, Clone)]
pub struct Plan {
    pub tools: Vec<Tool>,
    /// Each with the tools that it governs.
    pub shared_rules: Vec<(Vec<&'static str>, Rule)>,
    pub budgets: Vec<Budget>,
    pub denies_others: bool,
    pub halts_on: Option<&'static str>,
    pub halts_after: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: &'static str,
    pub writes: bool,
    pub permission: &'static str,
    pub output: &'static str,
    pub tainted: Option<&'static str>,
    /// With it, `tainted` is the `else` of a condition.
    pub traced: Option<Term>,
    /// Whether its first own rule claims `expected`, which no other rule reads.
    pub claims: bool,
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone)]
pub struct Rule {
    pub require: Term,
    pub otherwise: &'static str,
    pub reason: &'static str,
}

#[derive(Debug, Clone)]
pub struct Budget {
    pub tools: Vec<&'static str>,
    pub max: u32,
    /// Whether it adds `args.n`, not 1.
    pub is_weighed: bool,
    /// Whether there is a counter for each `args.flag`, not for each session.
    pub is_keyed: bool,
    pub window: Option<u32>,
    pub otherwise: &'static str,
    pub reason: &'static str,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub tool: &'static str,
    pub arguments: Value,
    pub source: Option<&'static str>,
}

#[derive(Debug, Clone)]
pub enum Event {
    Session {
        is_tracked: bool,
        on_loop: Option<&'static str>,
    },
    Document,
    Skill,
    Clock(u32),
    /// Its label is its position in the transcript.
    Call(Call),
    Answer {
        label: usize,
        approves: bool,
    },
}

fn some_tools(random: &mut Rng) -> Vec<&'static str> {
    let first = random.usize(..3);
    TOOLS[first..=random.usize(first..3)].to_vec()
}

/// Mostly true, so that calls get as far as the later checks.
fn condition(random: &mut Rng) -> Term {
    let mut generator = Generator::new(random.fork());
    Term::Apply("||", vec![generator.term(Type::Bool, 1), generator.term(Type::Bool, 0)])
}

impl Rule {
    pub fn new(random: &mut Rng) -> Self {
        let (otherwise, reason) =
            pick(random, &[("deny", "bad"), ("deny", "worse"), ("ask", "odd"), ("ask", "big")]);
        Self { require: condition(random), otherwise, reason }
    }

    fn to_json(&self) -> Value {
        json!({"require": self.require.to_string(), "else": self.otherwise, "reason": self.reason})
    }
}

impl Budget {
    pub fn new(random: &mut Rng) -> Self {
        let is_keyed = random.bool();
        Self {
            tools: some_tools(random),
            max: random.u32(0..7),
            is_weighed: random.u8(..3) == 0,
            is_keyed,
            window: (is_keyed && random.u8(..4) > 0).then(|| random.u32(1..8)),
            otherwise: pick(random, &["deny", "ask"]),
            reason: pick(random, &["budget_exceeded", "too_many"]),
        }
    }

    fn to_json(&self) -> Value {
        present(json!({
            "tools": self.tools, "max": self.max, "else": self.otherwise, "reason": self.reason,
            "of": self.is_weighed.then_some("args.n"), "per": self.is_keyed.then_some("args.flag"),
            "window": self.window.map(|minutes| format!("{minutes}m")),
        }))
    }
}

/// Without its null members.
fn present(mut object: Value) -> Value {
    object.as_object_mut().unwrap().retain(|_, member| !member.is_null());
    object
}

impl Tool {
    fn new(name: &'static str, random: &mut Rng) -> Self {
        let tainted = pick(random, &[None, None, Some("allow"), Some("ask"), Some("deny")]);
        let is_traced = matches!(tainted, Some("ask" | "deny")) && random.bool();
        Self {
            name,
            writes: random.bool(),
            permission: pick(random, &[&["allow"; 7][..], &["ask", "ask", "deny"]].concat()),
            output: pick(random, &["trusted", "untrusted"]),
            tainted,
            traced: is_traced.then(|| condition(random)),
            claims: random.bool(),
            rules: (0..random.usize(..3)).map(|_| Rule::new(random)).collect(),
        }
    }

    fn to_json(&self) -> Value {
        let mut args = term::card("")["tools"][0]["args"].take();
        args["properties"]["expected"] = json!({"type": "integer"});
        let claim = self.claims.then(|| json!({"argument": "expected", "reason": "unexpected"}));
        let rules: Value = claim.into_iter().chain(self.rules.iter().map(Rule::to_json)).collect();
        let tainted = match &self.traced {
            Some(require) => json!({"require": require.to_string(), "else": self.tainted}),
            None => json!(self.tainted),
        };
        present(json!({
            "name": self.name, "args": args, "writes": self.writes, "output": self.output,
            "permission": self.permission, "tainted": tainted, "rules": rules,
        }))
    }
}

impl Plan {
    pub fn new(random: &mut Rng) -> Self {
        Self {
            tools: TOOLS.map(|name| Tool::new(name, random)).into(),
            shared_rules: (0..random.usize(..2))
                .map(|_| (some_tools(random), Rule::new(random)))
                .collect(),
            budgets: (0..random.usize(..3)).map(|_| Budget::new(random)).collect(),
            denies_others: random.bool(),
            halts_on: (random.u8(..4) == 0)
                .then(|| pick(random, &["denied", "untrusted_source", "budget_exceeded"])),
            halts_after: (random.u8(..4) == 0).then(|| random.u32(2..10)),
        }
    }

    /// The tool `c` belongs to a skill, and the loop `few` has only `a`.
    pub fn to_json(&self) -> Value {
        let rules = self.shared_rules.iter().map(|(tools, rule)| {
            let mut rule = rule.to_json();
            rule["tools"] = json!(tools);
            rule
        });
        let budgets = (0..).zip(&self.budgets).map(|(at, it)| (format!("b{at}"), it.to_json()));
        let halt = json!({"on": self.halts_on.map(|it| [it]), "afterCalls": self.halts_after});
        json!({
            "name": "plan", "let": term::card("")["let"], "halt": present(halt),
            "tools": self.tools.iter().map(Tool::to_json).collect::<Value>(),
            "rules": rules.collect::<Value>(), "budgets": budgets.collect::<Value>(),
            "denied": if self.denies_others { json!(["oth*"]) } else { json!([]) },
            "loops": {"few": {"tools": ["a"]}, "reading": {"readOnly": true}},
            "skills": {"extra": {"description": "More.", "tools": ["c"]}},
            "approvalTtl": format!("{TICKET_LIFE}m"),
        })
    }
}

fn call(serial: usize, random: &mut Rng) -> Call {
    let mut arguments = Generator::new(random.fork()).arguments();
    // So that no two calls of the pool are the same call.
    arguments["expected"] = json!(serial);
    match random.u8(..16) {
        0 => arguments["expected"] = json!(serial.to_string()),
        1 => arguments["extra"] = json!(1),
        _ => {}
    }
    let tool = if random.u8(..16) == 0 { "other" } else { pick(random, &TOOLS) };
    let sources = [&[Some("user"); 8][..], &[None, None, Some("tool_output")]].concat();
    Call { tool, arguments, source: pick(random, &sources) }
}

/// It repeats a few calls, so that they meet their own tickets and counters.
pub fn transcript(random: &mut Rng) -> Vec<Event> {
    let pool: Vec<Call> = (0..6).map(|serial| call(serial, random)).collect();
    let (mut events, mut labels) = (vec![Event::Clock(0)], Vec::new());
    let (mut now, mut is_tracked) = (0, false);
    while events.len() < 70 {
        let event = match random.u8(..40) {
            roll if roll == 0 || events.len() == 1 => {
                (is_tracked, labels) = (random.u8(..3) > 0, Vec::new());
                let on_loop = (random.u8(..4) == 0).then(|| pick(random, &["few", "reading"]));
                Event::Session { is_tracked, on_loop }
            }
            1 if is_tracked => Event::Document,
            2..5 => Event::Skill,
            5..10 => {
                now += random.u32(1..4);
                Event::Clock(now)
            }
            roll @ 10..21 if !labels.is_empty() => {
                let recent = &labels[labels.len().saturating_sub(4)..];
                Event::Answer { label: pick(random, recent), approves: roll > 11 }
            }
            _ => {
                labels.push(events.len());
                Event::Call(pick(random, &pool))
            }
        };
        events.push(event);
    }
    events
}

impl Event {
    pub fn to_json(&self, position: usize) -> Value {
        match self {
            Self::Session { is_tracked, on_loop } => {
                let trust = if *is_tracked { "tracked" } else { "stated" };
                json!({"session": present(json!({"trust": trust, "loop": on_loop}))})
            }
            Self::Document => json!({"document": "a page"}),
            Self::Skill => json!({"skill": "extra"}),
            Self::Clock(at) => {
                json!({"clock": format!("2030-01-01T{:02}:{:02}:00Z", at / 60, at % 60)})
            }
            Self::Call(Call { tool, arguments, source }) => present(json!({
                "tool": tool, "arguments": arguments, "source": source, "as": position.to_string(),
            })),
            Self::Answer { label, approves: true } => json!({"approve": label.to_string()}),
            Self::Answer { label, approves: false } => json!({"reject": label.to_string()}),
        }
    }
}
