//! The blobs that are ready to send, within a budget of memory.

use std::{collections::HashMap, sync::Arc};

use mcp_roster_policy::Digest;

use super::Blob;

/// Whatever is dropped from here can be built again.
pub struct Shelf {
    budget: usize,
    bytes: usize,
    uses: u64,
    /// Each with the count of `uses` when it was last wanted.
    blobs: HashMap<Digest, (Arc<Blob>, u64)>,
}

impl Shelf {
    pub fn new(budget: usize) -> Self {
        Self {
            budget,
            bytes: 0,
            uses: 0,
            blobs: HashMap::new(),
        }
    }

    pub fn get(&mut self, digest: Digest) -> Option<Arc<Blob>> {
        let (blob, used) = self.blobs.get_mut(&digest)?;
        self.uses += 1;
        *used = self.uses;
        Some(blob.clone())
    }

    /// Makes room by dropping what was wanted longest ago. One blob is kept however large it is.
    pub fn put(&mut self, blob: Arc<Blob>) {
        self.remove(blob.digest);
        while self.bytes + size(&blob) > self.budget
            && let Some((&oldest, _)) = self.blobs.iter().min_by_key(|(_, (_, used))| *used)
        {
            self.remove(oldest);
        }
        (self.bytes, self.uses) = (self.bytes + size(&blob), self.uses + 1);
        self.blobs.insert(blob.digest, (blob, self.uses));
    }

    /// A mark for [`Shelf::drop_unwanted_since`].
    pub fn mark(&self) -> u64 {
        self.uses
    }

    pub fn drop_unwanted_since(&mut self, mark: u64) {
        self.blobs.retain(|_, (_, used)| *used > mark);
        self.bytes = self.blobs.values().map(|(blob, _)| size(blob)).sum();
    }

    fn remove(&mut self, digest: Digest) {
        if let Some((blob, _)) = self.blobs.remove(&digest) {
            self.bytes -= size(&blob);
        }
    }
}

fn size(blob: &Blob) -> usize {
    blob.plain.len() + blob.gzip.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shelf_keeps_to_its_budget_and_drops_what_was_wanted_longest_ago() {
        let [a, b, c, large] = [(1, 100), (2, 100), (3, 100), (4, 9_000)].map(|(byte, length)| {
            let plain = vec![byte; length];
            Arc::new(Blob::new(Digest::of(&plain), plain))
        });
        let mut shelf = Shelf::new(size(&a) * 5 / 2);
        let held =
            |shelf: &Shelf| [&a, &b, &c, &large].map(|x| shelf.blobs.contains_key(&x.digest));
        shelf.put(a.clone());
        shelf.put(b.clone());
        shelf.get(a.digest);
        let mark = shelf.mark();
        shelf.put(c.clone());
        assert_eq!(held(&shelf), [true, false, true, false]);
        shelf.drop_unwanted_since(mark);
        assert_eq!(held(&shelf), [false, false, true, false]);
        shelf.put(large.clone());
        assert_eq!(held(&shelf), [false, false, false, true]);
        assert_eq!(shelf.bytes, size(&large));
    }
}
