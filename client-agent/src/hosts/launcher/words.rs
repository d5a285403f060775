//! Splits a shell's command line into commands and words. Nothing is expanded.

use std::{iter::Peekable, str::Chars};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    Cmd,
    PowerShell,
}

#[derive(Default)]
pub struct Command {
    pub words: Vec<String>,
    /// It reads the output of the one before, or runs only if that fails.
    pub continues: bool,
    /// It has the output of another command put into its words.
    pub substitutes: bool,
}

/// The words of a line that is one command.
pub fn plain(line: &str) -> Vec<String> {
    commands(line, Dialect::Posix)
        .into_iter()
        .flat_map(|command| command.words)
        .collect()
}

pub fn commands(line: &str, dialect: Dialect) -> Vec<Command> {
    let mut splitter = Splitter {
        done: Vec::new(),
        command: Command::default(),
        word: None,
        is_redirection: false,
    };
    let escape = match dialect {
        Dialect::Posix => '\\',
        Dialect::Cmd => '^',
        Dialect::PowerShell => '`',
    };
    let (mut chars, mut quote) = (line.chars().peekable(), None);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('\''), _) => splitter.push(c),
            (Some(_), _) if dialect == Dialect::Cmd => splitter.push(c),
            (_, _) if c == escape => {
                match chars.next_if(|next| quote.is_none() || "\"$`\\\n".contains(*next)) {
                    Some('\n') => {}
                    next => splitter.push(next.unwrap_or(c)),
                }
            }
            (_, '$') if chars.peek() == Some(&'{') => {
                splitter.enclosed(c, &mut chars, '{', '}');
                let word = splitter.word.as_deref().unwrap_or_default();
                splitter.command.substitutes |= word.contains("$(") || word.contains('`');
            }
            (None, '<' | '>') if chars.peek() == Some(&'(') => {
                splitter.command.substitutes = true;
                splitter.enclosed(c, &mut chars, '(', ')');
            }
            (_, '$') if chars.peek() == Some(&'(') => {
                splitter.command.substitutes = true;
                splitter.enclosed(c, &mut chars, '(', ')');
            }
            (_, '`') if dialect == Dialect::Posix => {
                splitter.command.substitutes = true;
                splitter
                    .word
                    .get_or_insert_default()
                    .extend(chars.by_ref().take_while(|c| *c != '`'));
            }
            (Some(_), _) => splitter.push(c),
            (None, '"' | '\'') if c == '"' || dialect != Dialect::Cmd => {
                splitter.word.get_or_insert_default();
                quote = Some(c);
            }
            (None, '#') if splitter.word.is_none() && dialect != Dialect::Cmd => {
                while chars.next_if(|c| *c != '\n').is_some() {}
            }
            (None, '<' | '>') => {
                splitter
                    .word
                    .take_if(|word| word.bytes().all(|byte| byte.is_ascii_digit()));
                splitter.end_word();
                while chars.next_if(|c| "<>&".contains(*c)).is_some() {}
                splitter.is_redirection = true;
            }
            (None, '&') if chars.peek() == Some(&'>') => splitter.end_word(),
            (None, '&' | '|' | '\n') => {
                chars.next_if_eq(&c);
                splitter.end_command(c == '|');
            }
            (None, ';' | '(' | ')') if dialect != Dialect::Cmd => splitter.end_command(false),
            (None, _) if c.is_whitespace() => splitter.end_word(),
            (None, _) => splitter.push(c),
        }
    }
    splitter.end_command(false);
    splitter.done
}

struct Splitter {
    done: Vec<Command>,
    command: Command,
    word: Option<String>,
    /// The next word is a file to redirect to, and no argument.
    is_redirection: bool,
}

impl Splitter {
    fn push(&mut self, c: char) {
        self.word.get_or_insert_default().push(c);
    }

    /// Takes `first`, and all up to the bracket that closes the one that comes next.
    fn enclosed(&mut self, first: char, chars: &mut Peekable<Chars<'_>>, open: char, close: char) {
        self.push(first);
        let mut depth = 0;
        for c in chars {
            self.push(c);
            depth += i32::from(c == open) - i32::from(c == close);
            if depth == 0 {
                break;
            }
        }
    }

    fn end_word(&mut self) {
        if let Some(word) = self.word.take()
            && !std::mem::take(&mut self.is_redirection)
        {
            self.command.words.push(word);
        }
    }

    fn end_command(&mut self, next_continues: bool) {
        self.end_word();
        if !self.command.words.is_empty() {
            self.done.push(std::mem::take(&mut self.command));
        }
        self.command.continues |= next_continues;
    }
}
