//! The model file: a magic number, a format version, and gzipped MessagePack with named fields.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::{Model, Parameters};
use crate::{Error, Result};

const MAGIC: &[u8; 8] = b"\x89SCMIMIC";
const VERSION: u32 = 1;
/// Of the unpacked encoding. 500 cell types of 30,000 genes with 30 factors take half of this.
const MAX_BYTES: u64 = 8 << 30;

impl Model {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let encoding = rmp_serde::to_vec_named(&**self).map_err(io::Error::other)?;
        if encoding.len() as u64 >= MAX_BYTES {
            return Err(Error::TooLarge("the model is too large to save; keep fewer genes or types".into()));
        }
        let mut packed = GzEncoder::new([&MAGIC[..], &VERSION.to_le_bytes()].concat(), Compression::new(2));
        packed.write_all(&encoding)?;
        Ok(packed.finish()?)
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote. Nothing in it is ever run.
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        let mut header = Vec::new();
        reader.by_ref().take(12).read_to_end(&mut header)?;
        let Some(version) = header.strip_prefix(MAGIC).and_then(|rest| rest.try_into().ok()).map(u32::from_le_bytes)
        else {
            return Err(Error::Format("this is not a scmimic model file".into()));
        };
        if version != VERSION {
            return Err(Error::Format(format!(
                "the model has format version {version}, and this scmimic reads version {VERSION}; upgrade scmimic"
            )));
        }
        let damaged =
            |cause: &dyn std::fmt::Display| Error::Format(format!("the model file is truncated or damaged ({cause})"));
        // Unpacked whole first, so that the checksum is verified before anything is decoded.
        let mut encoding = Vec::new();
        GzDecoder::new(reader).take(MAX_BYTES).read_to_end(&mut encoding).map_err(|cause| damaged(&cause))?;
        let parameters: Parameters = rmp_serde::from_slice(&encoding).map_err(|cause| damaged(&cause))?;
        Self::new(parameters).map_err(|cause| damaged(&cause))
    }

    /// Writes beside `path` and renames, so that a failure leaves an older file as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = std::path::absolute(path)?;
        let bytes = self.to_bytes()?;
        // `File::create_new` gives the usual permissions; a plain temporary file would be private.
        let mut file =
            tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), |path| File::create_new(path))?;
        file.write_all(&bytes)?;
        file.as_file().sync_all()?;
        file.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_reader(File::open(path)?)
    }
}
