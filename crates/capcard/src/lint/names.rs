//! What the names of tools and arguments suggest.

/// The words of a name in any common style, in lower case.
pub(super) struct Words(Vec<String>);

impl Words {
    pub(super) fn of(name: &str) -> Self {
        let mut spaced = String::with_capacity(name.len());
        let mut follows_lower = false;
        for c in name.chars() {
            if follows_lower && c.is_uppercase() {
                spaced.push(' ');
            }
            spaced.extend(if c.is_alphabetic() { c } else { ' ' }.to_lowercase());
            follows_lower = c.is_lowercase();
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Each `list` here is words with spaces between them.
    pub(super) fn has(&self, list: &str) -> bool {
        self.iter().any(|word| is_in(word, list))
    }

    pub(super) fn ends_in(&self, list: &str) -> bool {
        self.iter().next_back().is_some_and(|word| is_in(word, list))
    }
}

pub(super) fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether an argument's name suggests a path on a disk.
pub(crate) fn looks_like_path(tool: &str, argument: &str) -> bool {
    const PATHS: &str = "path paths pathname filepath filepaths filename filenames file files dir \
                         dirs dirname directory directories folder folders cwd workdir";
    const ENDS: &str = "source src from destination dest dst to target";
    let words = Words::of(argument);
    let is_file_name = words.ends_in("name names") && words.has("file folder dir directory");
    let is_end = || {
        let tool = Words::of(tool);
        words.iter().all(|word| is_in(word, ENDS))
            && words.ends_in(ENDS)
            && tool.has("move copy rename")
            && tool.has(PATHS)
    };
    // `key_path` leads into a document; `key_file` and `ssh_key_path` are on a disk.
    let is_of_another_kind = words.iter().count() == 2
        && words.ends_in("path paths dir")
        && words.has("json key url api field property element sort order");
    (words.ends_in(PATHS) || is_file_name || is_end()) && !is_of_another_kind
}

/// Whether an argument's name suggests a URL.
pub(crate) fn looks_like_url(argument: &str) -> bool {
    Words::of(argument).ends_in("url urls uri uris href link links endpoint webhook website")
}

/// Whether the name of a fact, or of a field in one, suggests that calls change it.
pub(super) fn is_changing(name: &str) -> bool {
    const CHANGING: &str = "balance balances remaining left available stock inventory status state \
                            refunded spent used paid cancelled canceled shipped redeemed outstanding";
    Words::of(name).has(CHANGING)
}

/// Whether it is a common extension of files, and not also the name of a dot file.
pub(super) fn is_extension(word: &str) -> bool {
    const EXTENSIONS: &str = "pem key crt cer der csr p8 p12 pfx ppk jks keystore kdbx gpg asc pub ovpn \
        tfstate tfvars tf sql sqlite sqlite3 db dump bak log csv tsv xls xlsx doc docx pdf txt md json \
        yaml yml toml ini cfg xml html css js ts py rb rs sh exe dll bat ps1 zip tar gz tgz png jpg jpeg \
        gif svg parquet pkl eml pst";
    is_in(&word.to_ascii_lowercase(), EXTENSIONS)
}

const MINOR_UNITS: &str = "cents cent pence pennies minor centimes paise";
const MAJOR_UNITS: &str = "dollars dollar euros euro pounds usd eur gbp chf cad aud major";

/// Whether a name says that its amount is in hundredths; `None` if it names no unit.
pub(super) fn is_in_minor_units(name: &str) -> Option<bool> {
    let words = Words::of(name);
    (words.has(MINOR_UNITS) || words.has(MAJOR_UNITS)).then(|| words.has(MINOR_UNITS))
}

/// Whether the name of a number suggests a sum of money.
pub(super) fn is_money(name: &str) -> bool {
    const MONEY: &str = "amount amt price cost fee tip refund payment payout credit total subtotal \
        charge spend discount salary bonus";
    const OTHERS: &str = "id ids number no index count days percent pct rate type code rows bytes \
        items pages tokens seconds minutes hours";
    let words = Words::of(name);
    (words.has(MONEY) || is_in_minor_units(name).is_some()) && !words.ends_in(OTHERS)
}

/// Whether the name of a number suggests how much of something a call moves.
pub(super) fn is_amount(name: &str) -> bool {
    is_money(name) || Words::of(name).ends_in("quantity qty units shares points credits")
}

const USERS: &str = "user username login employee requester requestor actor caller operator staff \
    clerk agent rep engineer me uid";

/// Whether a name is one of `people`, with at most such words as `current` and `id` around it.
fn names_one_of(name: &str, people: &[&str]) -> bool {
    const AROUND: &str = "id name email number current signed logged in acting session my the";
    let words = Words::of(name);
    let last = words.iter().rev().find(|word| !is_in(word, AROUND));
    last.is_some_and(|word| people.iter().any(|list| is_in(word, list)))
}

/// Whether a fact's name suggests the person at the keyboard, who may also be an approver.
pub(super) fn is_user(name: &str) -> bool {
    names_one_of(name, &[USERS])
}

const TENANTS: &str = "tenant org organization organisation workspace company";

pub(super) fn is_tenant(name: &str) -> bool {
    names_one_of(name, &[TENANTS])
}

/// Whether a name suggests somebody for whom a session acts, or to whom a record belongs.
pub(super) fn is_party(name: &str) -> bool {
    const PARTIES: &str = "customer client account owner patient member student guest holder author \
        assignee buyer seller merchant driver doctor clinician team subscriber passenger traveller";
    names_one_of(name, &[USERS, TENANTS, PARTIES])
}

/// Whether an argument's name suggests whom or where something is sent to.
pub(super) fn is_destination(name: &str) -> bool {
    const DESTINATIONS: &str = "to cc bcc recipient recipients email emails address addresses \
        participants attendees guests invitees collaborators reviewers payee beneficiary iban \
        channel channels phone destination dest url urls uri webhook endpoint host domain";
    let words = Words::of(name);
    let is_of_one = words
        .has("to destination dest recipient payee beneficiary target channel phone")
        && words.ends_in("account id number user list");
    (words.ends_in(DESTINATIONS) || is_of_one)
        && !is_source(name)
        && !words.has("date time valid day period range")
}

pub(super) fn is_source(name: &str) -> bool {
    Words::of(name).has("from sender source src")
}

/// The word in a tool's name which suggests that its output holds what outsiders wrote.
pub(super) fn outsiders_word(tool: &str, writes: bool) -> Option<String> {
    const WRITTEN: &str = "inbox mailbox mail mails email emails message messages sms dm dms chat \
        comment comments review reviews issue issues ticket tickets thread threads reply replies post \
        posts tweet tweets feed rss news feedback web webpage website internet url page attachment \
        attachments upload uploads file transcript resume voicemail submission submissions";
    const FETCHING: &str = "browse scrape crawl curl websearch";
    const READING: &str = "get read list search fetch open view download check receive poll load";
    const QUOTING: &str = "push pull merge rebase diff log show blame";
    const OWN: &str = "sent draft drafts template templates policy config settings internal own";
    const PLAIN: &str =
        "count counts id ids status size exists quota info metadata address stats labels";
    // In `find_user_by_email`, what follows `by` is what the tool is given.
    let words = Words(Words::of(tool).0.into_iter().take_while(|word| word != "by").collect());
    if words.has(OWN) || words.ends_in(PLAIN) {
        return None;
    }
    let reads =
        !writes || words.iter().take(2).any(|word| is_in(word, READING)) && !words.has("mark");
    let is_telling = |word: &&str| {
        is_in(word, FETCHING)
            || reads && is_in(word, WRITTEN)
            || words.has("git") && is_in(word, QUOTING)
            || *word == "fetch" && (words.ends_in("fetch") || words.has("http"))
            || *word == "http" && words.has("get request")
    };
    words.iter().find(is_telling).map(str::to_owned)
}
