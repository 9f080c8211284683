//! etcd's database file, in bbolt's format: whether its pages still form a tree, and how much it has applied.
//!
//! The file has no checksum over keys and values. A change to those shows only against another member.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAGIC: u32 = 0xed0c_daed;
const PAGE_SIZES: [u64; 5] = [4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10];
/// The length of a page's header, of each of its elements, and of a bucket's header.
const HEADER: usize = 16;
const BRANCH_PAGE: u16 = 1;
const LEAF_PAGE: u16 = 2;
const BUCKET_ELEMENT: u32 = 1;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its database file is cut short or damaged")]
    Damaged,
    #[error(transparent)]
    Unreadable(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof {
            Self::Damaged
        } else {
            Self::Unreadable(error)
        }
    }
}

/// Visits every page in use, and returns the Raft index that the file has applied.
///
/// A file that is missing or empty has applied nothing. etcd makes it again if the log is complete.
pub fn applied_index(path: &Path) -> Result<u64, Error> {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        file => file?,
    };
    let size = file.metadata()?.len();
    if size == 0 {
        return Ok(0);
    }
    let meta = newest_meta(&file, size)?;
    let mut walk = Walk { waiting: vec![(meta.root, Bucket::Root)], applied: 0 };
    let mut seen = HashSet::new();
    while let Some((id, bucket)) = walk.waiting.pop() {
        let start = id.checked_mul(meta.page_size).filter(|start| *start < size);
        let start = start.filter(|_| seen.insert(id)).ok_or(Error::Damaged)?;
        let mut header = [0; HEADER];
        file.read_exact_at(&mut header, start)?;
        let overflow = field(&header, 12).map_or(0, u32::from_ne_bytes);
        let length = (u64::from(overflow) + 1) * meta.page_size;
        if header[..8] != id.to_ne_bytes() || length > size - start {
            return Err(Error::Damaged);
        }
        let mut page = vec![0; usize::try_from(length).or(Err(Error::Damaged))?];
        file.read_exact_at(&mut page, start)?;
        walk.visit(&page, bucket).ok_or(Error::Damaged)?;
    }
    Ok(walk.applied)
}

struct Meta {
    page_size: u64,
    root: u64,
    transaction: u64,
}

/// The first two pages are written in turn. As in bbolt, the newer of the sound ones counts.
fn newest_meta(file: &File, size: u64) -> Result<Meta, Error> {
    let mut sound = Vec::new();
    for start in [0].into_iter().chain(PAGE_SIZES).filter(|start| start + 80 <= size) {
        let mut page = [0; 80];
        file.read_exact_at(&mut page, start)?;
        sound.extend(meta(&page[HEADER..]).filter(|meta| start == 0 || start == meta.page_size));
    }
    sound.into_iter().max_by_key(|meta| meta.transaction).ok_or(Error::Damaged)
}

fn meta(bytes: &[u8]) -> Option<Meta> {
    let fnv1a = |sum: u64, byte: &u8| (sum ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    let checksum = bytes.get(..56)?.iter().fold(0xcbf2_9ce4_8422_2325, fnv1a);
    let meta = Meta {
        page_size: u32::from_ne_bytes(field(bytes, 8)?).into(),
        root: u64::from_ne_bytes(field(bytes, 16)?),
        transaction: u64::from_ne_bytes(field(bytes, 48)?),
    };
    (field(bytes, 0)? == MAGIC.to_ne_bytes() && field(bytes, 56)? == checksum.to_ne_bytes())
        .then_some(meta)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bucket {
    Root,
    /// Where etcd keeps the applied index.
    Meta,
    Other,
}

struct Walk {
    waiting: Vec<(u64, Bucket)>,
    applied: u64,
}

impl Walk {
    /// `None` if an element points out of its page, or the keys are not in order.
    fn visit(&mut self, page: &[u8], bucket: Bucket) -> Option<()> {
        let kind = u16::from_ne_bytes(field(page, 8)?);
        let count = usize::from(u16::from_ne_bytes(field(page, 10)?));
        let mut previous = None;
        for number in 1..=count {
            let element = page.get(number * HEADER..)?;
            let length = |offset| usize::try_from(u32::from_ne_bytes(field(element, offset)?)).ok();
            let key = if kind == BRANCH_PAGE {
                self.waiting.push((u64::from_ne_bytes(field(element, 8)?), bucket));
                element.get(length(0)?..)?.get(..length(4)?)?
            } else {
                let (key, rest) = element.get(length(4)?..)?.split_at_checked(length(8)?)?;
                let is_bucket = u32::from_ne_bytes(field(element, 0)?) & BUCKET_ELEMENT != 0;
                self.visit_pair(key, rest.get(..length(12)?)?, is_bucket, bucket)?;
                key
            };
            if previous.replace(key) >= Some(key) {
                return None;
            }
        }
        [BRANCH_PAGE, LEAF_PAGE].contains(&kind).then_some(())
    }

    fn visit_pair(
        &mut self,
        key: &[u8],
        value: &[u8],
        is_bucket: bool,
        within: Bucket,
    ) -> Option<()> {
        if within == Bucket::Meta && key == b"consistent_index" {
            self.applied = u64::from_be_bytes(field(value, 0)?);
        } else if within == Bucket::Root && is_bucket {
            let bucket = if key == b"meta" { Bucket::Meta } else { Bucket::Other };
            // A small bucket keeps its one page in its value.
            match u64::from_ne_bytes(field(value, 0)?) {
                0 => self.visit(value.get(HEADER..)?, bucket)?,
                root => self.waiting.push((root, bucket)),
            }
        }
        Some(())
    }
}

fn field<const LENGTH: usize>(bytes: &[u8], offset: usize) -> Option<[u8; LENGTH]> {
    bytes.get(offset..)?.first_chunk().copied()
}
