//! The terminal: data on stdout, everything else on stderr, and questions only where they can be answered.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use serde_json::Value;

use crate::{
    error::{Error, Result},
    text::printable,
};

#[derive(Clone, Copy, clap::Args)]
pub struct Console {
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Do not ask before a change
    #[arg(long, short, global = true)]
    yes: bool,
}

// A closed pipe, as in `roster status | head -1`, is not an error worth reporting.
impl Console {
    /// Prints `data` if JSON was asked for, else `words`.
    pub fn print(self, data: &Value, words: impl Display) {
        let text = if self.json {
            format!("{data:#}")
        } else {
            printable(&words.to_string())
        };
        if !text.is_empty() {
            let _ = writeln!(io::stdout(), "{}", text.trim_end());
        }
    }

    /// The same on one line, for a command that goes on printing.
    pub fn print_line(self, data: &Value, words: impl Display) {
        let line = if self.json {
            data.to_string()
        } else {
            printable(&words.to_string()).replace('\n', " ")
        };
        let _ = writeln!(io::stdout(), "{line}");
    }

    /// Prints `data` if JSON was asked for, else a file's bytes as they are.
    pub fn print_file(self, data: &Value, bytes: &[u8]) {
        if self.json {
            self.print(data, "");
        } else {
            let _ = io::stdout().write_all(bytes);
        }
    }

    pub fn tell(self, words: impl Display) {
        let _ = writeln!(io::stderr(), "{}", printable(&words.to_string()));
    }

    /// Prints `words` now, unless JSON was asked for and will follow.
    pub fn say(self, words: impl Display) {
        if !self.json {
            self.print(&Value::Null, words);
        }
    }

    /// Whether `--yes` was given.
    pub fn is_agreed(self) -> bool {
        self.yes
    }

    pub fn fail(self, error: &Error) {
        self.complain("error", error);
    }

    pub fn warn(self, error: &Error) {
        self.complain("warning", error);
    }

    /// As [`Console::confirm`], for a change that is easily undone: with no terminal, it goes on.
    pub fn confirm_at_terminal(self, consequence: impl Display) -> Result<()> {
        if io::stdin().is_terminal() && io::stderr().is_terminal() && !self.json {
            self.confirm(consequence)?;
        }
        Ok(())
    }

    fn complain(self, label: &str, error: &Error) {
        self.tell(format_args!(
            "{label}: {}",
            error.message.replace('\n', "\n  ")
        ));
        error
            .hint
            .iter()
            .for_each(|hint| self.tell(format_args!("hint: {hint}")));
    }

    /// Goes on only if the user agrees to `consequence`, now or through `--yes`.
    pub fn confirm(self, consequence: impl Display) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(Error::bad_input(format_args!(
                "{consequence}, and there is no terminal to ask on; nothing was changed"
            ))
            .hint("add `--yes` if you mean it"));
        }
        if self.ask(format_args!("{consequence}. ")) {
            Ok(())
        } else {
            Err(Error::failure("stopped; nothing was changed"))
        }
    }

    /// Whether someone at the terminal agrees to go on after `words`, whatever `--yes` says.
    pub fn ask(self, words: impl Display) -> bool {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return false;
        }
        let _ = write!(
            io::stderr(),
            "{}Go on? [y/N] ",
            printable(&words.to_string())
        );
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }
}

/// "1 server", "2 servers".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A variable's value, if it is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}
