//! Splits a launcher's own flags from what follows them.

/// A flag as it was given.
#[derive(Clone, Debug)]
pub struct Flag {
    pub name: String,
    pub value: Option<String>,
}

#[derive(Default)]
pub struct Flags(pub Vec<Flag>);

impl Flags {
    /// Reads flags up to the first other word or `--`, and gives the words from there on.
    pub fn take<'a>(
        &mut self,
        mut args: &'a [String],
        takes_value: impl Fn(&str) -> bool,
    ) -> &'a [String] {
        while let [word, rest @ ..] = args {
            if word == "--" {
                return rest;
            }
            if !word.starts_with('-') || word == "-" {
                break;
            }
            args = rest;
            let (name, mut value) = self.split(word, &takes_value);
            if value.is_none() && takes_value(&name) && !args.is_empty() {
                (value, args) = (Some(args[0].clone()), &args[1..]);
            }
            self.0.push(Flag { name, value });
        }
        args
    }

    /// The value of each flag that has one of `names`, which are set apart by spaces.
    pub fn values<'a>(&'a self, names: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.0.iter().filter(|flag| among(names, &flag.name));
        named.filter_map(|flag| flag.value.as_deref())
    }

    pub fn last(&self, names: &str) -> Option<String> {
        self.values(names).last().map(str::to_owned)
    }

    /// Words for each flag of `names` that was given, for `Options::besides`.
    pub fn remarks(&self, names: &str) -> Vec<String> {
        let named = self.0.iter().filter(|flag| among(names, &flag.name));
        named
            .map(|flag| format!("the launcher's flag `{}`", flag.name))
            .collect()
    }

    /// `--name=value`, `-nvalue`, or short flags in a row, of which all but the last are recorded here.
    fn split(
        &mut self,
        word: &str,
        takes_value: &impl Fn(&str) -> bool,
    ) -> (String, Option<String>) {
        if word.starts_with("--") || !word.is_ascii() {
            // People also put a flag and its value into one argument.
            return match word.split_once(['=', ' ']) {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (word.to_owned(), None),
            };
        }
        let mut letters = &word[1..];
        loop {
            let (name, rest) = (format!("-{}", &letters[..1]), &letters[1..]);
            if rest.is_empty() {
                return (name, None);
            }
            if takes_value(&name) || rest.starts_with('=') {
                return (
                    name,
                    Some(rest.strip_prefix(['=', ' ']).unwrap_or(rest).to_owned()),
                );
            }
            self.0.push(Flag { name, value: None });
            letters = rest;
        }
    }
}

/// Whether `name` is one of `names`, which are set apart by spaces.
pub fn among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}
