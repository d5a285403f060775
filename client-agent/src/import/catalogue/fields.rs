//! An object of a `server.json`, whose keys were in snake case until the schema of 2025-09-16.

use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    /// Null if it is absent.
    pub fn get(self, key: &str) -> &'a Value {
        let is_key = |name: &str| name.trim().replace('_', "").eq_ignore_ascii_case(key);
        let members = self.0.as_object();
        let found = members.and_then(|members| {
            let spelt_otherwise = || members.iter().find(|(name, _)| is_key(name));
            members.get(key).or_else(|| Some(spelt_otherwise()?.1))
        });
        found.unwrap_or(&Value::Null)
    }

    /// A name or an address, without the space around it.
    pub fn word(self, key: &str) -> Result<Option<&'a str>, String> {
        match self.get(key) {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            _ => Err(format!("`{key}` is not text; write it in quotes")),
        }
    }

    pub fn version(self) -> Result<Option<&'a str>, String> {
        self.word("version")
    }

    /// A value, which people also write as a number or a switch.
    pub fn text(self, key: &str) -> Result<Option<String>, String> {
        match self.get(key) {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.clone())),
            Value::Bool(flag) => Ok(Some(flag.to_string())),
            // 3.10 has become 3.1 by now.
            Value::Number(number) if !number.is_f64() => Ok(Some(number.to_string())),
            _ => Err(format!("`{key}` is not text; write it in quotes")),
        }
    }

    pub fn flag(self, key: &str) -> Result<Option<bool>, String> {
        let text = self.text(key)?.map(|text| text.trim().to_lowercase());
        let flag = text.map(|text| text.parse()).transpose();
        flag.map_err(|_| format!("`{key}` is neither true nor false"))
    }

    pub fn list(self, key: &str) -> Result<Vec<Self>, String> {
        match self.get(key) {
            Value::Null => Ok(Vec::new()),
            Value::Array(items) if items.iter().all(Value::is_object) => {
                Ok(items.iter().map(Self).collect())
            }
            _ => Err(format!("`{key}` is not a list of objects")),
        }
    }
}
