//! The content of a file that is put together from bytes and from parts of other files, so that it need not fit in memory.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Spliced<'a>(Vec<Part<'a>>);

#[derive(Clone)]
enum Part<'a> {
    Bytes(Cow<'a, [u8]>),
    OfFile { file: &'a File, range: Range<u64> },
}

impl<'a> Spliced<'a> {
    pub fn of_bytes(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        Self(vec![Part::Bytes(bytes.into())])
    }

    pub fn of_file(file: &'a File, range: Range<u64>) -> Self {
        Self(vec![Part::OfFile { file, range }])
    }

    pub fn size(&self) -> u64 {
        let size = |part: &Part<'_>| match part {
            Part::Bytes(bytes) => bytes.len() as u64,
            Part::OfFile { range, .. } => range.end - range.start,
        };
        self.0.iter().map(size).sum()
    }

    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        for part in &self.0 {
            match part {
                Part::Bytes(bytes) => out.write_all(bytes)?,
                Part::OfFile { file, range } => {
                    let (mut file, size): (&File, _) = (file, range.end - range.start);
                    file.seek(SeekFrom::Start(range.start))?;
                    if io::copy(&mut file.take(size), out)? != size {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
            }
        }
        Ok(())
    }

    /// Shows all the bytes to `look`, a part at a time.
    pub fn scan(&self, look: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        struct Looker<'l>(&'l mut dyn FnMut(&[u8]) -> io::Result<()>);

        impl Write for Looker<'_> {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0(bytes).map(|()| bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }

        self.write_to(&mut Looker(look))
    }

    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).map(|()| bytes)
    }

    /// Whether a file, which has not been read from yet, has exactly this content.
    pub fn is_content_of(&self, mut file: File) -> bool {
        let has_the_size = file.metadata().is_ok_and(|metadata| metadata.len() == self.size());
        let mut compare = |expected: &[u8]| {
            let mut found = vec![0; expected.len()];
            file.read_exact(&mut found)?;
            if found == expected { Ok(()) } else { Err(io::ErrorKind::InvalidData.into()) }
        };
        has_the_size && self.scan(&mut compare).is_ok()
    }
}
