//! Names for the policy, from whatever people called their entries.

use std::collections::{HashMap, HashSet};

use mcp_roster_policy::{Digest, ServerName};

const LONGEST: usize = 32;
/// Endings that say nothing, and go first when a name is too long.
const ENDINGS: &[&str] = &["-mcp-server", "-server", "-mcp"];

pub struct Wish<'a> {
    pub key: &'a str,
    /// Tells apart two servers with one key.
    pub launch: String,
}

/// A distinct name for each. A clash is settled by a hash, so the order of the inputs plays no part.
pub fn assign(wishes: &[Wish<'_>]) -> Vec<String> {
    let plain: Vec<String> = wishes.iter().map(|wish| plain(wish.key)).collect();
    // For each name, how many want it, and how many of them are called exactly that.
    let mut claims: HashMap<&str, (usize, usize)> = HashMap::new();
    for (wish, name) in wishes.iter().zip(&plain) {
        let (all, exact) = claims.entry(name).or_default();
        (*all, *exact) = (*all + 1, *exact + usize::from(wish.key == name));
    }
    let mut taken: HashSet<String> = plain.iter().cloned().collect();
    let name_of = |(wish, name): (&Wish<'_>, &String)| {
        let (all, exact) = claims[name.as_str()];
        if name.len() <= LONGEST && (all == 1 || (exact == 1 && wish.key == name)) {
            return name.clone();
        }
        let start = name[..name.len().min(LONGEST - 5)].trim_end_matches('-');
        let mut seed = format!("{}\n{}", wish.key, wish.launch);
        loop {
            seed = Digest::of(&seed).to_string();
            let name = format!("{start}-{seed:.4}");
            if taken.insert(name.clone()) {
                return name;
            }
        }
    };
    wishes.iter().zip(&plain).map(name_of).collect()
}

/// The key in the policy's alphabet, without the namespace of a registry's name. It may be too long.
pub fn plain(key: &str) -> String {
    if key.parse::<ServerName>().is_ok() {
        return key.to_owned();
    }
    let last = key
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    // `@playwright/mcp` is known by its scope.
    let key = if ["mcp", "server", "mcp-server"].contains(&last) {
        key
    } else {
        last
    };
    let words = key.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let name = words.join("-").to_lowercase();
    match name.len() {
        0 => "server".to_owned(),
        1..=LONGEST => name,
        _ => (ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)))
            .unwrap_or(&name)
            .to_owned(),
    }
}
