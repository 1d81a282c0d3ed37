//! Splits the PTX that the front end writes into its top-level definitions.
//!
//! It knows only that PTX. Anything else at the top level is refused.

use super::Piece;
use cuda_image::__private::PtxTokens;
use std::collections::HashSet;

/// Why some PTX is refused, as the end of a sentence about its file.
#[derive(Debug)]
pub struct Unknown(pub String);

/// The last directive of the header.
const END_OF_HEADER: &str = "\n.address_size 64";

/// The front end writes those after the last definition.
const START_OF_LINE_TABLES: &str = "\n\t.file\t";

pub struct Module<'a> {
    pub header: &'a str,
    /// Without the declarations of what the module also defines.
    pub definitions: Vec<Definition<'a>>,
    /// Whether its code records the source's lines. The tables of that are not among the definitions.
    pub has_lines: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Kernel,
    Function,
    /// In global or constant memory.
    Variable,
    SharedVariable,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Linkage {
    Private,
    Visible,
    Weak,
    /// It is only declared.
    External,
}

pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: Kind,
    pub linkage: Linkage,
    /// The text, without comments.
    pub pieces: Vec<Piece<'a>>,
    /// For a function with a body, how many of the pieces make its declaration.
    pub signature_len: usize,
    /// The names that it uses otherwise than by calling them.
    pub addressed: Vec<&'a str>,
    /// Whether its body declares shared memory.
    pub has_shared_memory: bool,
}

impl<'a> Definition<'a> {
    /// The same with other names, wherever they stand in it.
    pub fn renamed<'n>(&self, rename: impl Fn(&'a str) -> &'n str) -> Definition<'n>
    where
        'a: 'n,
    {
        let piece = |piece: &Piece<'a>| match *piece {
            Piece::Text(text) => Piece::Text(text),
            Piece::Name(name) => Piece::Name(rename(name)),
        };
        Definition {
            name: rename(self.name),
            pieces: self.pieces.iter().map(piece).collect(),
            addressed: self.addressed.iter().map(|name| rename(name)).collect(),
            ..*self
        }
    }

    fn has_body(&self) -> bool {
        matches!(self.kind, Kind::Kernel | Kind::Function) && self.linkage != Linkage::External
    }
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Name(name) => Some(*name),
            Piece::Text(_) => None,
        })
    }
}

/// Whether the compiler has made the name up, with a counter in it.
pub fn is_numbered(name: &str) -> bool {
    let is_counter = |rest: &str| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    let starts = ["__local_depot", "__unnamed_", "prototype_"];
    name.contains('$') || starts.iter().any(|start| name.strip_prefix(start).is_some_and(is_counter))
}

impl<'a> Module<'a> {
    pub fn parse(ptx: &'a [u8]) -> Result<Self, Unknown> {
        let text = str::from_utf8(ptx)
            .ok()
            .filter(|text| text.is_ascii())
            .ok_or_else(|| Unknown("its PTX is not ASCII".into()))?;
        let header_end = text.find(END_OF_HEADER).ok_or_else(|| Unknown("its PTX has an unknown header".into()))?;
        let (header, rest) = text.split_at(header_end + END_OF_HEADER.len());
        let tables = rest.find(START_OF_LINE_TABLES);
        let text = rest[..tables.unwrap_or(rest.len())].trim_end_matches('\0');
        let mut reader = Reader { text, tokens: PtxTokens::new(text.as_bytes()), at: 0, copied: 0, pieces: Vec::new() };
        let mut definitions = Vec::new();
        while let Some(head) = reader.head() {
            definitions.extend(reader.definition(&head)?);
        }
        Ok(Self { header, definitions, has_lines: tables.is_some() })
    }

    /// PTX wants everything declared before it is used. So the functions' declarations come first, and their bodies last.
    pub fn to_text(&self) -> String {
        let addressed: HashSet<_> = self.definitions.iter().flat_map(|definition| &definition.addressed).collect();
        let (functions, others): (Vec<_>, Vec<_>) = self.definitions.iter().partition(|one| one.has_body());
        let mut ptx = format!("{}\n", self.header);
        let mut write = |pieces: &[Piece<'_>], end: &str| {
            for &(Piece::Text(text) | Piece::Name(text)) in pieces {
                ptx.push_str(text);
            }
            ptx.push_str(end);
        };
        for function in functions.iter().filter(|one| one.kind == Kind::Function || addressed.contains(&one.name)) {
            write(&function.pieces[..function.signature_len], ";\n");
        }
        for definition in others.into_iter().chain(functions) {
            write(&definition.pieces, "\n");
        }
        ptx
    }
}

/// The tokens before a definition's body, initialiser or final `;`.
struct Head<'a> {
    tokens: Vec<&'a str>,
    /// The mark that ended it, which is empty at the end of the text.
    end: &'a str,
    signature_len: usize,
}

struct Reader<'a> {
    text: &'a str,
    tokens: PtxTokens<'a>,
    /// The end of the last token.
    at: usize,
    /// The text before this is in the pieces.
    copied: usize,
    pieces: Vec<Piece<'a>>,
}

impl<'a> Reader<'a> {
    fn head(&mut self) -> Option<Head<'a>> {
        // The space and the comments before a definition depend on its neighbours.
        self.at = self.tokens.clone().next_joined()?.start;
        self.copied = self.at;
        self.pieces.clear();
        let mut head = Head { tokens: Vec::new(), end: "", signature_len: 0 };
        while let Some(token) = self.token() {
            // A function may have a pragma between its parameters and its body.
            let ends_pragma = token == ";" && head.tokens.iter().rev().take(2).any(|token| *token == ".pragma");
            if matches!(token, "{" | "=" | ";") && !ends_pragma {
                head.end = token;
                break;
            }
            // A function's declaration repeats the directives after its parameters. A kernel's does not.
            let is_of_function =
                head.tokens.contains(&".func") && token != ".pragma" && !head.tokens.contains(&".pragma");
            if token == ")" || is_of_function {
                self.copy_to(self.at);
                head.signature_len = self.pieces.len();
            }
            head.tokens.push(token);
        }
        (!head.tokens.is_empty() || !head.end.is_empty()).then_some(head)
    }

    /// Reads the rest of a definition. It gives none for the declaration of a function that is defined later.
    fn definition(&mut self, head: &Head<'a>) -> Result<Option<Definition<'a>>, Unknown> {
        let unknown =
            || Unknown(format!("its PTX has `{}` at the top level", head.tokens.first().unwrap_or(&head.end)));
        let (linkage, rest) = match head.tokens.as_slice() {
            [".visible", rest @ ..] => (Linkage::Visible, rest),
            [".weak", rest @ ..] => (Linkage::Weak, rest),
            [".extern", rest @ ..] => (Linkage::External, rest),
            rest => (Linkage::Private, rest),
        };
        let kind = match rest.first() {
            Some(&".entry") => Kind::Kernel,
            Some(&".func") => Kind::Function,
            Some(&(".global" | ".const")) => Kind::Variable,
            Some(&".shared") => Kind::SharedVariable,
            _ => return Err(unknown()),
        };
        let name = first_name_outside_brackets(rest).filter(|_| !head.end.is_empty()).ok_or_else(unknown)?;
        let mut definition = Definition {
            name,
            kind,
            linkage,
            pieces: Vec::new(),
            signature_len: head.signature_len,
            addressed: Vec::new(),
            has_shared_memory: false,
        };
        if head.end != ";" {
            self.body(&mut definition, head.end == "{")?;
        }
        self.copy_to(self.at);
        definition.pieces = std::mem::take(&mut self.pieces);
        let is_forward =
            matches!(kind, Kind::Kernel | Kind::Function) && head.end == ";" && linkage != Linkage::External;
        Ok((!is_forward).then_some(definition))
    }

    /// Reads to the end of a function's body, or else of an initialiser.
    fn body(&mut self, definition: &mut Definition<'a>, is_function: bool) -> Result<(), Unknown> {
        let mut depth = 1usize;
        let mut is_in_call = false;
        while let Some(token) = self.token() {
            match token.as_bytes()[0] {
                b'%' | b',' => {}
                b';' if !is_function => return Ok(()),
                b';' => is_in_call = false,
                b'{' if is_function => depth += 1,
                b'}' if is_function && depth == 1 => return Ok(()),
                b'}' if is_function => depth -= 1,

                b'.' => definition.has_shared_memory |= token == ".shared",
                b'c' if token == "call" || token == "call.uni" => is_in_call = true,
                // A token that is a name has just become the last piece.
                _ if self.copied == self.at && !is_in_call => definition.addressed.push(token),
                _ => {}
            }
        }
        Err(Unknown(format!("the PTX of `{}` has no end", definition.name)))
    }

    /// The next word or mark. A name is added to the pieces, with the text before it.
    fn token(&mut self) -> Option<&'a str> {
        let span = self.tokens.next_joined()?;
        let skipped = &self.text.as_bytes()[self.at..span.start];
        // Comments have numbers that change with every edit. A string is kept.
        if skipped.len() > 1 && skipped.contains(&b'/') && !skipped.contains(&b'"') {
            self.copy_to(self.at);
            self.pieces.push(Piece::Text("\n"));
            self.copied = span.start;
        }
        self.at = span.end;
        let token = &self.text[span.clone()];
        if starts_name(token.as_bytes()[0]) && !token.contains('.') {
            self.copy_to(span.start);
            self.pieces.push(Piece::Name(token));
            self.copied = span.end;
        }
        Some(token)
    }

    fn copy_to(&mut self, end: usize) {
        self.pieces.push(Piece::Text(&self.text[self.copied..end]));
        self.copied = end;
    }
}

fn starts_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$')
}

/// A function's result and a variable's attributes come before its name, in brackets.
fn first_name_outside_brackets<'a>(tokens: &[&'a str]) -> Option<&'a str> {
    let mut depth = 0;
    tokens.iter().copied().find(|token| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0 && starts_name(token.as_bytes()[0])
    })
}

#[test]
fn definitions_are_told_from_declarations_and_calls_from_addresses() {
    let ptx = ".version 9.0\n.address_size 64\n.func (.param .b32 r) f (.param .b32 p);\n.extern .func e();\n\
               .global .attribute(.managed) .u64 table[1] = {f};\n\
               .visible .entry k() .pragma \"x\"; { { // }\n call.uni (r), e, (); } mov.u64 %rd1, table; }\n\
               .func (.param .b32 r) f (.param .b32 p) .abi_preserve 8 { .shared .b8 s[4]; }\n";
    let module = Module::parse(ptx.as_bytes()).unwrap();
    let [external, table, kernel, function] = &module.definitions[..] else { panic!("there are four") };
    assert_eq!((external.name, external.linkage), ("e", Linkage::External));
    assert_eq!((table.kind, &table.addressed[..]), (Kind::Variable, &["f"][..]));
    assert_eq!((kernel.kind, &kernel.addressed[..]), (Kind::Kernel, &["table"][..]));
    assert!(function.has_shared_memory && !kernel.has_shared_memory);
    assert_eq!(function.pieces[function.signature_len - 1], Piece::Text(" 8"));
    assert!(Module::parse(format!("{ptx}.alias g, f;").as_bytes()).is_err());
}
