//! Paths in the options that nvcc forwards to another tool, as in `-Xcompiler=-include,kernels/first.h`.
//!
//! The tools run in a scratch folder, so a relative path is made to go through a link to the crate root. Every path is
//! noted, because the result depends on what is there.

use super::Folder;
use crate::base::error::{Error, Result, bail};
use crate::base::{env, words};
use std::path::{Path, PathBuf};

/// The link to the crate root, in the folder of each tool that has it in an argument.
pub const ROOT_LINK: &str = "cuda-crate";
/// How deeply files of options may name each other.
const MAX_NESTING: usize = 16;

/// What the path after an option leads to.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Target {
    /// A folder that is searched for headers.
    Headers,
    /// A header, which is searched for unless it is at that path.
    Header,
    /// A folder of the compiler's own, such as a system root.
    Tools,
    /// Any other file.
    File,
}

/// An option comes before any that it starts with.
const PATH_OPTIONS: [(&str, Target); 21] = [
    ("--include-directory-after", Target::Headers),
    ("--include-directory", Target::Headers),
    ("--include", Target::Header),
    ("--imacros", Target::Header),
    ("-I", Target::Headers),
    ("/I", Target::Headers),
    ("-isystem", Target::Headers),
    ("-iquote", Target::Headers),
    ("-idirafter", Target::Headers),
    ("-include", Target::Header),
    ("-imacros", Target::Header),
    ("/FI", Target::Header),
    ("-B", Target::Tools),
    ("-isysroot", Target::Tools),
    ("--sysroot", Target::Tools),
    ("--gcc-toolchain", Target::Tools),
    ("-specs", Target::File),
    ("--specs", Target::File),
    ("-fprofile-use", Target::File),
    ("--options-file", Target::File),
    ("-optf", Target::File),
];

/// What the forwarded options of one input name.
#[derive(Clone, Default, Debug)]
pub struct Named {
    /// The folders that headers may come from.
    pub folders: Vec<Folder>,
    /// The files that decide the result, though no preprocessor reports them.
    pub files: Vec<PathBuf>,
    /// What the next word is the path of, after an option that had none attached.
    expected: Option<Target>,
}

impl Named {
    /// The arguments in a file of options, which is `depth` files below the user's own flags.
    pub fn read_options(&mut self, file: &str, depth: usize) -> Result<Vec<String>> {
        let path = env::crate_root().join(file);
        if depth == MAX_NESTING {
            bail!(
                "the files of options at {} name each other over {MAX_NESTING} deep; break the cycle",
                path.display()
            );
        }
        let text = std::fs::read_to_string(&path).map_err(Error::io("read the file of options", &path))?;
        self.files.push(path);
        Ok(words::split_file(&text))
    }

    /// The value of a forwarding option, fit for a tool that runs in another folder.
    pub fn relocate(&mut self, value: &str) -> Result<String> {
        let mut relocated = String::new();
        for piece in value.split_inclusive([',', ' ']) {
            let word = piece.trim_end_matches([',', ' ']);
            relocated += &match word.strip_prefix('@') {
                Some(file) => self.expand(file, 0)?.join(","),
                None => self.relocate_word(word)?,
            };
            relocated += &piece[word.len()..];
        }
        Ok(relocated)
    }

    /// The arguments in a host compiler's response file.
    fn expand(&mut self, file: &str, depth: usize) -> Result<Vec<String>> {
        let mut arguments = Vec::new();
        for word in self.read_options(file, depth)? {
            match word.strip_prefix('@') {
                Some(file) => arguments.extend(self.expand(file, depth + 1)?),
                None => arguments.push(words::for_host(&self.relocate_word(&word)?)),
            }
        }
        Ok(arguments)
    }

    fn relocate_word(&mut self, word: &str) -> Result<String> {
        if word.is_empty() {
            return Ok(String::new());
        }
        let after_option = |(option, target): &(&str, Target)| Some((*target, word.strip_prefix(option)?));
        let as_value = self.expected.take().map(|target| (target, word));
        let Some((target, path)) = as_value.or_else(|| PATH_OPTIONS.iter().find_map(after_option)) else {
            self.note_unforeseen(word);
            return Ok(word.to_owned());
        };
        let path = path.trim_start_matches('=');
        if path.is_empty() {
            self.expected = Some(target);
            return Ok(word.to_owned());
        }
        let from_root = env::crate_root().join(path);
        match target {
            // Only the shell knows the path.
            _ if path.contains(['"', '\'', '$', '`']) || path.starts_with('~') => return Ok(word.to_owned()),
            Target::Headers => self.folders.push(Folder::new(Path::new(path))?),
            Target::Header => self.folders.push(Folder::of_file(Path::new(path))?.0),
            Target::File => self.files.push(from_root.clone()),
            Target::Tools => {}
        }
        let stays = Path::new(path).is_absolute() || (target != Target::Headers && !from_root.exists());
        let option = &word[..word.len() - path.len()];
        Ok(if stays { word.to_owned() } else { format!("{option}{ROOT_LINK}/{path}") })
    }

    /// Notes a file that any other argument names.
    pub fn note_unforeseen(&mut self, argument: &str) {
        let paths = argument.split(['=', ',']).map(Path::new);
        self.files.extend(paths.filter(|path| path.is_absolute() && path.is_file()).map(Path::to_owned));
    }
}

/// A compiler's own arguments, with the relative paths in them made absolute.
pub fn with_absolute_paths(arguments: Vec<String>) -> Vec<String> {
    let mut named = Named::default();
    let root = env::crate_root();
    let absolute = |argument: String| match named.relocate_word(&argument) {
        Ok(relocated) => relocated.replacen(ROOT_LINK, &root.to_string_lossy(), 1),
        Err(_) => argument,
    };
    arguments.into_iter().map(absolute).collect()
}
