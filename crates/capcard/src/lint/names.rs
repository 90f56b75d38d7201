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
