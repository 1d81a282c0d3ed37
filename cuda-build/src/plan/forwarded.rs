//! Finds the paths in the options that nvcc forwards to another tool, as in `-Xcompiler=-include,kernels/first.h`.
//!
//! The tools run in a scratch folder, so a relative path is made to go through a link to the crate root. Every path is
//! noted in [`Named`], because the result depends on what is there.

use super::{FileInFolder, Folder};
use crate::base::error::{Error, Result, bail};
use crate::base::{env, words};
use std::path::{Path, PathBuf};

/// The link to the crate root, in the folder of each tool that has it in an argument.
pub const ROOT_LINK: &str = "cuda-crate";
/// How deeply files of options may name each other.
const MAX_NESTING: usize = 16;

/// How often files of options may be read for one input. A few that each name the next several times would take for ever.
const MAX_READS: usize = 256;

/// What the path after an option leads to.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Target {
    /// A folder that is searched for headers.
    IncludeFolder,
    /// A header, which is searched for unless it is at that path.
    Header,
    /// A folder of the compiler's own, such as a system root.
    ToolFolder,
    /// Any other file.
    File,
}

/// An option comes before any that it starts with.
const PATH_OPTIONS: [(&str, Target); 21] = [
    ("--include-directory-after", Target::IncludeFolder),
    ("--include-directory", Target::IncludeFolder),
    ("--include", Target::Header),
    ("--imacros", Target::Header),
    ("-I", Target::IncludeFolder),
    ("/I", Target::IncludeFolder),
    ("-isystem", Target::IncludeFolder),
    ("-iquote", Target::IncludeFolder),
    ("-idirafter", Target::IncludeFolder),
    ("-include", Target::Header),
    ("-imacros", Target::Header),
    ("/FI", Target::Header),
    ("-B", Target::ToolFolder),
    ("-isysroot", Target::ToolFolder),
    ("--sysroot", Target::ToolFolder),
    ("--gcc-toolchain", Target::ToolFolder),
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
    options_files_read: usize,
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
        self.options_files_read += 1;
        if self.options_files_read > MAX_READS {
            bail!("the files of options at {} name each other over {MAX_READS} times; name each once", path.display());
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
        let found = match self.expected.take() {
            Some(target) => Some((target, word)),
            None => split_path_option(word),
        };
        let Some((target, path)) = found.or_else(|| file_after_equals(word)) else {
            self.note_unforeseen(word);
            return Ok(word.to_owned());
        };
        let path = path.trim_start_matches('=');
        if path.is_empty() {
            self.expected = Some(target);
            return Ok(word.to_owned());
        }
        // Only the shell knows such a path.
        if path.contains(['"', '\'', '$', '`']) || path.starts_with('~') {
            return Ok(word.to_owned());
        }
        self.note(target, Path::new(path))?;
        if !needs_root_link(target, Path::new(path)) {
            return Ok(word.to_owned());
        }
        let option = &word[..word.len() - path.len()];
        Ok(format!("{option}{ROOT_LINK}/{path}"))
    }

    /// Notes that the result depends on what is at `path`.
    fn note(&mut self, target: Target, path: &Path) -> Result<()> {
        match target {
            Target::IncludeFolder => self.folders.push(Folder::new(path)?),
            Target::Header => self.folders.push(FileInFolder::new(path)?.folder),
            Target::File => self.files.push(env::crate_root().join(path)),
            Target::ToolFolder => {}
        }
        Ok(())
    }

    /// Notes a file that any other argument names.
    pub fn note_unforeseen(&mut self, argument: &str) {
        let paths = argument.split(['=', ',']).map(Path::new);
        self.files.extend(paths.filter(|path| path.is_absolute() && path.is_file()).map(Path::to_owned));
    }
}

/// If the word starts with an option that takes a path, what that leads to and the rest of the word.
fn split_path_option(word: &str) -> Option<(Target, &str)> {
    PATH_OPTIONS.iter().find_map(|&(option, target)| Some((target, word.strip_prefix(option)?)))
}

/// The file in an option like `-fplugin=lib/check.so`, if there is such a file.
fn file_after_equals(word: &str) -> Option<(Target, &str)> {
    let (_, path) = word.strip_prefix("-f")?.split_once('=')?;
    env::crate_root().join(path).is_file().then_some((Target::File, path))
}

/// Whether the path starts at the crate root.
fn needs_root_link(target: Target, path: &Path) -> bool {
    path.is_relative() && (target == Target::IncludeFolder || env::crate_root().join(path).exists())
}

impl Named {
    /// A compiler's own arguments, with the relative paths in them made absolute. The files that they name are noted.
    pub fn with_absolute_paths(&mut self, arguments: Vec<String>) -> Vec<String> {
        let root = env::crate_root();
        let absolute = |argument: String| match self.relocate_word(&argument) {
            Ok(relocated) => relocated.replacen(ROOT_LINK, &root.to_string_lossy(), 1),
            Err(_) => argument,
        };
        arguments.into_iter().map(absolute).collect()
    }
}
