//! Reads the entries of a Raft snapshot, and writes a copy with some of them changed.
//!
//! A snapshot is a gzipped tar file. Its `state.bin` holds each entry of Vault's storage as a length and a protobuf
//! message.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use prost::Message;
use serde_json::Value;
use sha2::{Digest, Sha256};

const META: &str = "meta.json";
const STATE: &str = "state.bin";
const META_LIMIT: u64 = 1 << 20;

/// One key of Vault's storage. Most values are encrypted, and no key is.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    #[prost(bytes = "vec", tag = "1")]
    pub key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub value: Vec<u8>,
}

impl Entry {
    pub fn is(&self, key: &str) -> bool {
        self.key == key.as_bytes()
    }
}

/// Visits every entry, holding one at a time.
pub fn scan(snapshot: &Path, mut visit: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    read_member(snapshot, STATE, |state| {
        let mut state = BufReader::new(state);
        while !state.fill_buf()?.is_empty() {
            visit(next_entry(&mut state).context("the snapshot's data does not parse")?)?;
        }
        Ok(())
    })
}

fn next_entry(state: &mut impl Read) -> Result<Entry> {
    // The length has seven bits in each byte, and the eighth says that another byte follows.
    let mut prefix = Vec::new();
    while prefix.len() < 10 && prefix.last().is_none_or(|byte| *byte >= 0x80) {
        let mut byte = [0];
        state.read_exact(&mut byte)?;
        prefix.extend(byte);
    }
    let length = prost::decode_length_delimiter(prefix.as_slice())?;
    let mut message = Vec::new();
    ensure!(state.take(length as u64).read_to_end(&mut message)? == length, "it ends early");
    Ok(Entry::decode(message.as_slice())?)
}

fn read_member<T>(
    snapshot: &Path,
    name: &str,
    read: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<T> {
    let mut archive = tar::Archive::new(GzDecoder::new(File::open(snapshot)?));
    for member in archive.entries()? {
        let mut member = member?;
        if *member.path_bytes() == *name.as_bytes() {
            return read(&mut member);
        }
    }
    bail!("the snapshot lacks {name}")
}

/// Writes a copy that has what `edit` returns for each entry. The copy's checksums are not sealed, so only a forced
/// restore takes it.
pub fn rewrite(snapshot: &Path, copy: &Path, edit: impl Fn(Entry) -> Option<Entry>) -> Result<()> {
    let draft = copy.with_extension("bin");
    let (mut state, mut sum) = (BufWriter::new(File::create(&draft)?), Sha256::new());
    scan(snapshot, |entry| {
        let bytes =
            edit(entry).map(|entry| entry.encode_length_delimited_to_vec()).unwrap_or_default();
        sum.update(&bytes);
        Ok(state.write_all(&bytes)?)
    })?;
    state.flush()?;
    let size = fs::metadata(&draft)?.len();
    let mut meta: serde_json::Map<String, Value> =
        read_member(snapshot, META, |meta| Ok(serde_json::from_reader(meta.take(META_LIMIT))?))?;
    meta.insert("Size".into(), size.into());
    let meta = serde_json::to_vec(&meta)?;
    let [of_meta, of_state] = [Sha256::digest(&meta), sum.finalize()].map(hex::encode);
    let sums = format!("{of_meta}  {META}\n{of_state}  {STATE}\n");

    let mut archive = tar::Builder::new(GzEncoder::new(File::create(copy)?, Compression::none()));
    append(&mut archive, META, meta.len() as u64, meta.as_slice())?;
    append(&mut archive, STATE, size, File::open(&draft)?)?;
    append(&mut archive, "SHA256SUMS", sums.len() as u64, sums.as_bytes())?;
    archive.into_inner()?.finish()?;
    Ok(fs::remove_file(draft)?)
}

fn append(
    archive: &mut tar::Builder<impl Write>,
    name: &str,
    size: u64,
    content: impl Read,
) -> io::Result<()> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    archive.append_data(&mut header, name, content)
}
