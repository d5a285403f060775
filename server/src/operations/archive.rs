//! A backup's file: gzip around lines of JSON.
//!
//! The lines are a header, then each table's name followed by its rows, then the SHA-256 of all
//! that came before.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Write},
    path::Path,
};

use anyhow::{Context, anyhow, ensure};
use aws_lc_rs::digest;
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use mcp_roster_platform::files::Draft;
use mcp_roster_policy::limits;
use serde::{Deserialize, Serialize};

use crate::store::{Cell, Overview};

const FORMAT: u32 = 1;
const LONGEST_HEADER: usize = 4096;
/// An audit row can hold two whole policies, each escaped once more.
const LONGEST_LINE: usize = 6 * limits::POLICY_BYTES;
const DAMAGED: &str = "it is damaged or cut short";

#[derive(Serialize, Deserialize)]
pub struct Header {
    roster_backup: u32,
    pub created_at: u64,
    #[serde(flatten)]
    pub overview: Overview,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Line {
    Row(Vec<Cell>),
    Table { table: String, columns: Vec<String> },
    End { sha256: String },
}

pub struct Writer {
    output: BufWriter<GzEncoder<Draft>>,
    hash: digest::Context,
}

pub struct Reader {
    input: BufReader<MultiGzDecoder<File>>,
    hash: digest::Context,
}

impl Writer {
    /// Nothing appears at `path` until [`Writer::finish`].
    pub fn create(path: &Path, overview: Overview, created_at: u64) -> io::Result<Self> {
        let packed = GzEncoder::new(Draft::new(path)?, Compression::new(3));
        let mut writer = Self {
            output: BufWriter::new(packed),
            hash: digest::Context::new(&digest::SHA256),
        };
        writer.write(&Header {
            roster_backup: FORMAT,
            created_at,
            overview,
        })?;
        Ok(writer)
    }

    pub fn write(&mut self, line: &impl Serialize) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.hash.update(&bytes);
        self.output.write_all(&bytes)
    }

    pub fn finish(mut self) -> io::Result<()> {
        let sha256 = hex::encode(self.hash.clone().finish());
        self.write(&Line::End { sha256 })?;
        self.output.into_inner()?.finish()?.commit()
    }
}

impl Reader {
    pub fn open(path: &Path) -> anyhow::Result<(Header, Self)> {
        let mut reader = Self {
            input: BufReader::new(MultiGzDecoder::new(File::open(path)?)),
            hash: digest::Context::new(&digest::SHA256),
        };
        let line = reader.bytes(LONGEST_HEADER).ok();
        let header = line.and_then(|line| serde_json::from_slice::<Header>(&line).ok());
        let header = header.context(
            "it is not a file as `roster-server backup` writes them, or it is cut short",
        )?;
        ensure!(
            header.roster_backup == FORMAT,
            "it is from a newer roster-server; restore it with that one"
        );
        Ok((header, reader))
    }

    /// Reads the whole file, and answers its header if nothing in it is amiss.
    pub fn verify(path: &Path) -> anyhow::Result<Header> {
        let (header, mut reader) = Self::open(path)?;
        while reader.next()?.is_some() {}
        Ok(header)
    }

    /// A table or a row, or `None` once the checksum has been found right.
    pub fn next(&mut self) -> anyhow::Result<Option<Line>> {
        let before = self.hash.clone();
        let line = self.bytes(LONGEST_LINE).context(DAMAGED)?;
        match serde_json::from_slice(&line).map_err(|_| anyhow!(DAMAGED))? {
            Line::End { sha256 } => {
                let is_last = self.bytes(1).context(DAMAGED)?.is_empty();
                let is_right = is_last && sha256 == hex::encode(before.finish());
                ensure!(is_right, "it is damaged: its checksum does not match");
                Ok(None)
            }
            line => Ok(Some(line)),
        }
    }

    fn bytes(&mut self, most: usize) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        let mut bounded = self.input.by_ref().take(most as u64);
        bounded.read_until(b'\n', &mut line)?;
        self.hash.update(&line);
        Ok(line)
    }
}
