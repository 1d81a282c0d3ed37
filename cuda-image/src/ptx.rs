//! PTX: the directives that describe a module and its kernels. Instructions are skipped.

use crate::bytes::until_nul;
use crate::error::{Error, Result};
use crate::{Arch, CompiledKernel, MAX_ENTRIES, ParamSlot, Version};

/// Parsed PTX, borrowed from its text.
#[derive(Clone, Debug)]
pub struct Ptx<'a> {
    text: &'a [u8],
    version: Version,
    arch: Arch,
    kernels: Vec<CompiledKernel<'a>>,
    external_functions: Vec<&'a str>,
}

impl<'a> Ptx<'a> {
    /// Reads PTX, with or without a byte order mark, carriage returns or a trailing NUL.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut tokens = Tokens::new(until_nul(bytes));
        tokens.expect(".version")?;
        let version = tokens.next().parse().map_err(|_| tokens.error("a version such as 8.4"))?;
        tokens.expect(".target")?;
        let arch = tokens.next().parse().map_err(|_| tokens.error("a target such as sm_80"))?;
        let mut ptx = Self { text: tokens.text, version, arch, kernels: Vec::new(), external_functions: Vec::new() };
        loop {
            match tokens.next() {
                "" => break,
                ".entry" if ptx.kernels.len() == MAX_ENTRIES => {
                    return Err(Error::new(format!("the PTX has more than the limit of {MAX_ENTRIES} kernels")));
                }
                ".entry" => ptx.kernels.extend(tokens.kernel()?),
                ".extern" if tokens.eat(".func") => ptx.external_functions.push(tokens.function_name()),
                "{" => drop(tokens.body()?),
                _ => {}
            }
        }
        ptx.kernels.sort_by_key(|kernel| kernel.symbol);
        Ok(ptx)
    }

    /// The text as ptxas and the driver accept it: no byte order mark, CR or NUL, and other non-ASCII bytes, which are
    /// valid only in comments and file names, replaced by `?`.
    pub fn to_ascii(&self) -> Vec<u8> {
        self.text.iter().filter(|&&byte| byte != b'\r').map(|&byte| if byte.is_ascii() { byte } else { b'?' }).collect()
    }

    /// The ISA version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The target.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    /// The kernels that it defines, sorted by symbol.
    pub fn kernels(&self) -> &[CompiledKernel<'a>] {
        &self.kernels
    }

    /// The functions that it declares for a linker or the driver to supply.
    pub fn external_functions(&self) -> &[&'a str] {
        &self.external_functions
    }
}

pub(crate) fn is_ptx(bytes: &[u8]) -> bool {
    Tokens::new(bytes).next() == ".version"
}

#[derive(Clone, Copy)]
struct Tokens<'a> {
    text: &'a [u8],
    position: usize,
}

impl<'a> Tokens<'a> {
    fn new(text: &'a [u8]) -> Self {
        Self { text: text.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(text), position: 0 }
    }

    /// The next word or punctuation mark, or the empty string at the end.
    fn next(&mut self) -> &'a str {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.');
        loop {
            let rest = &self.text[self.position..];
            let past = |from: usize, end: &[u8]| {
                let found = rest[from..].windows(end.len()).position(|window| window == end);
                found.map_or(rest.len(), |at| from + at + end.len())
            };
            self.position += match rest {
                [] => return "",
                [b'/', b'/', ..] => past(2, b"\n"),
                [b'/', b'*', ..] => past(2, b"*/"),
                [b'"', ..] => past(1, b"\""),
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                [first, tail @ ..] => {
                    // A dot starts a new word, as in `.u64.ptr`, except within a number.
                    let continues = |byte: &&u8| is_word(byte) && (**byte != b'.' || first.is_ascii_digit());
                    let len = 1 + if is_word(first) { tail.iter().take_while(continues).count() } else { 0 };
                    self.position += len;
                    return str::from_utf8(&rest[..len]).unwrap_or("?");
                }
            };
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.next() == token;
        if found {
            *self = ahead;
        }
        found
    }

    fn error(&self, expected: &str) -> Error {
        let line = 1 + self.text[..self.position].iter().filter(|&&byte| byte == b'\n').count();
        Error::at(self.position, format!("the PTX is truncated or damaged: expected {expected} in line {line}"))
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.next() == token { Ok(()) } else { Err(self.error(&format!("`{token}`"))) }
    }

    fn number(&mut self) -> Result<u32> {
        let token = self.next().trim_end_matches('U');
        let number = token.strip_prefix("0x").map_or_else(|| token.parse(), |hex| u32::from_str_radix(hex, 16));
        number.map_err(|_| self.error("a number"))
    }

    fn dims(&mut self) -> Result<Option<[u32; 3]>> {
        let mut dims = [self.number()?, 1, 1];
        for dim in &mut dims[1..] {
            if self.eat(",") {
                *dim = self.number()?;
            }
        }
        Ok(Some(dims))
    }

    fn function_name(&mut self) -> &'a str {
        if self.eat("(") {
            while !matches!(self.next(), ")" | "") {}
        }
        self.next()
    }

    /// The size and alignment of `.align 8 .b8 name[16]` and the like.
    fn variable(&mut self) -> Result<(u32, u32)> {
        let (mut size, mut lanes, mut align, mut is_pointer) = (0, 1, None, false);
        loop {
            match self.next() {
                ".ptr" => is_pointer = true,
                // After `.ptr` it is the alignment of what the pointer points to.
                ".align" => align = Some(self.number()?).filter(|_| !is_pointer).or(align),
                ".v2" => lanes = 2,
                ".v4" => lanes = 4,
                ".b8" | ".u8" | ".s8" => size = 1,
                ".b16" | ".u16" | ".s16" | ".f16" | ".bf16" => size = 2,
                ".b32" | ".u32" | ".s32" | ".f32" | ".f16x2" | ".bf16x2" => size = 4,
                ".b64" | ".u64" | ".s64" | ".f64" | ".texref" | ".samplerref" | ".surfref" => size = 8,
                ".b128" => size = 16,
                qualifier if qualifier.starts_with('.') => {}
                name if name.is_empty() || size == 0 => return Err(self.error("a type and a name")),
                _ => break,
            }
        }
        size *= lanes;
        let align = align.unwrap_or(size).max(1);
        while self.eat("[") {
            let count = if self.eat("]") { 0 } else { self.number().and_then(|n| self.expect("]").map(|()| n))? };
            size = size.checked_mul(count).ok_or_else(|| self.error("an array below 4 GiB"))?;
        }
        Ok((size, align))
    }

    /// The kernel after `.entry`, unless it is only declared.
    fn kernel(&mut self) -> Result<Option<CompiledKernel<'a>>> {
        let mut kernel = CompiledKernel { symbol: self.next(), ..Default::default() };
        if self.eat("(") {
            let mut end = 0u32;
            while !self.eat(")") {
                self.expect(".param")?;
                let (size, align) = self.variable()?;
                let slot = end.checked_next_multiple_of(align).and_then(|at| Some((at, at.checked_add(size)?)));
                let offset;
                (offset, end) = slot.ok_or_else(|| self.error("parameters below 4 GiB"))?;
                kernel.params.push(ParamSlot { offset, size, align: Some(align) });
                self.eat(",");
            }
        }
        loop {
            match self.next() {
                "" => return Err(self.error("a kernel's body")),
                ";" => return Ok(None),
                "{" => break,
                ".pragma" => while !matches!(self.next(), ";" | "") {},
                ".maxntid" => kernel.max_threads = self.dims()?,
                ".reqntid" => kernel.required_threads = self.dims()?,
                ".reqnctapercluster" => kernel.cluster = self.dims()?,
                ".blocksareclusters" => kernel.grid_counts_clusters = true,
                _ => {}
            }
        }
        kernel.shared_bytes = self.body()?;
        Ok(Some(kernel))
    }

    /// Skips to the closing brace, and returns the shared memory declared on the way.
    fn body(&mut self) -> Result<u64> {
        let (mut depth, mut shared, mut previous) = (1usize, 0u64, "{");
        while depth > 0 {
            let token = self.next();
            match token {
                "" => return Err(self.error("`}`")),
                "{" => depth += 1,
                "}" => depth -= 1,
                ".shared" if matches!(previous, ";" | "{" | "}") => {
                    let (size, align) = self.variable()?;
                    shared = shared.next_multiple_of(align.into()) + u64::from(size);
                }
                ";" => {}
                _ => self.skip_operands(),
            }
            previous = token;
        }
        Ok(shared)
    }

    /// Skips to what could end a statement or start a comment or string. Instructions and tables are most of a file.
    fn skip_operands(&mut self) {
        let rest = &self.text[self.position..];
        let end = rest.iter().position(|byte| matches!(byte, b';' | b'{' | b'}' | b'/' | b'"'));
        self.position += end.unwrap_or(rest.len());
    }
}
