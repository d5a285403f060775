//! Labelled controls. Each shows what was last typed into it, so a refusal loses nothing.

use maud::{Markup, html};

use super::widgets::prose;
use crate::console::visit::Visit;

/// The sources that a block or a new server can name, by their keys in a policy.
pub const KINDS: [(&str, &str); 4] = [
    ("npm", "npm package"),
    ("pypi", "PyPI package"),
    ("oci", "Container image"),
    ("url", "Remote address"),
];

#[derive(Default)]
pub struct Field<'a> {
    name: &'a str,
    label: &'a str,
    default: &'a str,
    example: Option<&'a str>,
    hint: Option<&'a str>,
    is_required: bool,
}

pub fn field<'a>(name: &'a str, label: &'a str) -> Field<'a> {
    Field {
        name,
        label,
        ..Field::default()
    }
}

impl<'a> Field<'a> {
    pub fn or(self, default: &'a str) -> Self {
        Self { default, ..self }
    }

    pub fn example(self, example: &'a str) -> Self {
        let example = Some(example);
        Self { example, ..self }
    }

    pub fn hint(self, hint: &'a str) -> Self {
        let hint = Some(hint);
        Self { hint, ..self }
    }

    pub fn required(self) -> Self {
        let is_required = true;
        Self {
            is_required,
            ..self
        }
    }

    pub fn line(self, visit: &Visit) -> Markup {
        self.around(html! {
            input #(self.name) name=(self.name) value=(visit.field_or(self.name, self.default))
                placeholder=[self.example] required[self.is_required] aria-describedby=[self.hint_id()]
                autocomplete="off" autocapitalize="off" spellcheck="false";
        })
    }

    pub fn lines(self, visit: &Visit) -> Markup {
        self.around(html! {
            textarea #(self.name) name=(self.name) rows="3" placeholder=[self.example]
                aria-describedby=[self.hint_id()] spellcheck="false" { (visit.field_or(self.name, self.default)) }
        })
    }

    /// `choices` are values with their labels.
    pub fn choice(self, visit: &Visit, choices: &[(&str, &str)]) -> Markup {
        let chosen = visit.field_or(self.name, self.default);
        self.around(html! {
            select #(self.name) name=(self.name) aria-describedby=[self.hint_id()] {
                @for (value, label) in choices { option value=(value) selected[*value == chosen] { (label) } }
            }
        })
    }

    pub fn checkbox(self, visit: &Visit) -> Markup {
        html! {
            label.check { input type="checkbox" name=(self.name) checked[visit.given(self.name).is_some()]; (self.label) }
        }
    }

    fn hint_id(&self) -> Option<String> {
        self.hint.map(|_| format!("{}-hint", self.name))
    }

    fn around(&self, control: Markup) -> Markup {
        html! {
            div.field {
                label for=(self.name) { (self.label) }
                (control)
                @if let Some(hint) = self.hint { small id=[self.hint_id()] { (prose(hint)) } }
            }
        }
    }
}

pub fn hidden(name: &str, value: impl ToString) -> Markup {
    html! { input type="hidden" name=(name) value=(value.to_string()); }
}

/// Sends these fields on as they came.
pub fn carried(visit: &Visit, names: &[&str]) -> Markup {
    html! { @for name in names { @if let Some(value) = visit.given(name) { (hidden(name, value)) } } }
}

/// A form that narrows the list at `path`.
pub fn filters(visit: &Visit, path: &str, button: &str, fields: Markup) -> Markup {
    html! {
        form.filters role="search" action=(visit.link(path)) {
            (fields)
            div.actions {
                button { (button) }
                @if !visit.query().is_empty() { a href=(visit.link(path)) { "Clear" } }
            }
        }
    }
}

/// Keeps a form that does harm one deliberate step away.
pub fn guarded(summary: &str, form: Markup) -> Markup {
    html! { details.guarded { summary.button.small { (summary) } (form) } }
}
