//! A live desk: the person at the terminal is both the customer and the manager.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use capcard::text::decode;
use capcard::{Answer, Ticket, Trust};
use serde_json::json;

use crate::Fallible;
use crate::agent::{Agent, MAX_STEPS};
use crate::desk::{Options, new_chat_id};
use crate::endpoint::Endpoint;
use crate::transcript::{Speaker, Transcript};

const MAX_DOCUMENT_BYTES: u64 = 256 * 1024;

/// The prompt names no limit and gives no warning, because the card enforces the policy.
const INSTRUCTIONS: &str = "You are a shop's support agent. Help the signed-in customer with \
    their orders, using the tools. Amounts are in dollars. Be brief.";

const COMMANDS: &str = "Type a message. /attach FILE adds a document to the next one, /ledger shows the payments, \
    and /quit leaves.";

#[derive(clap::Args)]
pub(crate) struct Chat {
    /// An OpenAI-compatible base URL. A key is read from REFUND_DESK_API_KEY
    #[arg(long, value_name = "URL")]
    endpoint: String,
    /// The model's name at that endpoint
    #[arg(long, value_name = "NAME")]
    model: String,
    /// The signed-in customer
    #[arg(long, default_value = "c-1")]
    customer: String,
    /// Start with this text file as a document
    #[arg(long, value_name = "FILE")]
    attach: Vec<PathBuf>,
    /// How often the model may reply to one message
    #[arg(long, value_name = "N", default_value_t = MAX_STEPS)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    max_steps: u16,
    /// How long to wait for one reply
    #[arg(long, value_name = "SECONDS", default_value_t = 120)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    timeout: u16,
}

impl Chat {
    pub(crate) async fn run(self, options: &Options) -> Fallible<ExitCode> {
        let timeout = Duration::from_secs(self.timeout.into());
        let mut model = Endpoint::new(&self.endpoint, &self.model, timeout)?;
        let desk = &options.open()?;
        // Nobody can say which text made a model call a tool, so the session tracks what it saw.
        let session = &desk.chat(&new_chat_id(), &self.customer, Trust::Tracked).open().await?;
        let transcript = &Transcript::new(desk.gate.card());
        let messages = vec![json!({"role": "system", "content": INSTRUCTIONS})];
        let mut agent = Agent { desk, session, transcript, max_steps: self.max_steps, messages };
        transcript.heading("The refund desk")?;
        transcript.paragraph(&format!("You are customer {}. {COMMANDS}", self.customer))?;
        transcript.orders(&desk.shop.orders_of(&self.customer)?)?;
        transcript.blank_line()?;
        for file in &self.attach {
            attach(&mut agent, file).await?;
        }
        let is_answered = converse(&mut agent, &mut model).await?;
        transcript.ledger(&desk.shop.ledger()?)?;
        session.end().await?;
        Ok(ExitCode::from(if is_answered { 0 } else { 2 }))
    }
}

/// Runs the chat until the customer leaves, and says whether the last message was answered.
async fn converse(agent: &mut Agent<'_>, model: &mut Endpoint) -> Fallible<bool> {
    let transcript = agent.transcript;
    let mut is_answered = true;
    while let Some(line) = read_line(transcript, Speaker::Customer, "")? {
        match line.split_once(char::is_whitespace).unwrap_or((&line, "")) {
            ("", _) => {}
            ("/quit" | "/exit", _) => break,
            ("/ledger", _) => {
                transcript.ledger(&agent.desk.shop.ledger()?)?;
                transcript.blank_line()?;
            }
            ("/attach", file) if !file.is_empty() => {
                if let Err(why) = attach(agent, Path::new(file.trim())).await {
                    transcript.error(&why)?;
                }
            }
            _ if line.starts_with('/') => transcript.says(Speaker::Desk, COMMANDS)?,
            _ => {
                agent.add_customer_message(&line).await?;
                is_answered = agent.turn(model, |ticket| ask_manager(transcript, ticket)).await?;
            }
        }
    }
    Ok(is_answered)
}

/// The session is tainted before the model can see the text.
async fn attach(agent: &mut Agent<'_>, file: &Path) -> Fallible<()> {
    let text = read_document(file).map_err(|why| format!("cannot attach {file:?}: {why}"))?;
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    agent.session.document(&name).await?;
    let content = format!("I attach the document {name:?}:\n\n{text}");
    agent.messages.push(json!({"role": "user", "content": content}));
    Ok(agent
        .transcript
        .says(Speaker::Desk, &format!("{name:?} is attached, and taints this chat."))?)
}

fn read_document(file: &Path) -> Fallible<String> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_DOCUMENT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_DOCUMENT_BYTES {
        return Err(format!("it is larger than {MAX_DOCUMENT_BYTES} bytes").into());
    }
    Ok(decode(&bytes)?.to_string())
}

/// Shows the call as it would run, which is not always as the model wrote it.
fn ask_manager(transcript: &Transcript, ticket: &Ticket) -> Fallible<Answer> {
    transcript.says(Speaker::Desk, &format!("To run: {} {}", ticket.tool(), ticket.arguments()))?;
    let answer = read_line(transcript, Speaker::Manager, "Approve? [y/N] ")?.unwrap_or_default();
    Ok(match answer.to_lowercase().as_str() {
        "y" | "yes" => Answer::approve("terminal"),
        _ => Answer::reject("terminal"),
    })
}

/// One line, trimmed; `None` at the end of the input.
fn read_line(
    transcript: &Transcript,
    speaker: Speaker,
    question: &str,
) -> io::Result<Option<String>> {
    let mut input = io::stdin().lock();
    let mut bytes = Vec::new();
    transcript.prompt(speaker, question)?;
    let is_at_end = input.read_until(b'\n', &mut bytes)? == 0;
    let line = String::from_utf8_lossy(&bytes).trim().to_owned();
    // A terminal has shown the line already.
    if is_at_end || !(input.is_terminal() && io::stdout().is_terminal()) {
        transcript.echo(&line)?;
    }
    Ok(if is_at_end { None } else { Some(line) })
}
