//! Sets up a source for nvcc.

//!
//! nvcc passes paths and definitions through a shell, which breaks on commas, quotes and `$`. So it compiles a plainly
//! named wrapper, reaches each folder through a link (`dir0` is the source's own), and reads definitions from a header.
//! That also makes the preprocessed text the same in every checkout.
//!
//! Windows resolves `dir0/..` before it follows the link, so MSVC is given the real paths where nvcc can pass them on.
//! Its line markers are then rewritten as if it had used the links.

use super::wrapper::{Wrapper, device_only};
use crate::base::env;
use crate::base::error::{Result, bail};
use crate::plan::{Folder, Include, Input, InputKind, PreInclude, ROOT_LINK, defines_header};
use crate::runner::{Alias, Content, InputFile, Subject};
use crate::toolkit::Toolkit;
use crate::toolkit::portable::Root;
use cuda_image::Arch;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The file that nvcc is given, which includes the user's.
pub const WRAPPER_FILE: &str = "unit.cu";
const DEFINES_HEADER: &str = "cuda-build-defines.h";

/// Which compiler's view of a source the preprocessor gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Device,
    /// The device's, but with only the macros that host code has too, and so without those of `define_for`.
    DeviceWithHostMacros,
    Host,
}

/// One way to preprocess a unit.
#[derive(Clone, Copy)]
pub struct View {
    pub arch: Arch,
    pub side: Side,
}

/// A unit's place among the inputs of its plan.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct UnitId(pub usize);

pub struct Unit<'a> {
    pub id: UnitId,
    pub input: &'a Input,
    /// The source's own, then every other that headers come from.
    pub folders: Vec<&'a Folder>,
    /// What each link stands for in messages.
    pub aliases: Vec<Alias>,
    /// The arguments that find and configure the source.
    pub source_args: Vec<String>,
    /// The arguments that name the include folders.
    pub include_args: Vec<String>,
    /// The arguments that keep the working folder out of private symbols' names.
    pub stable_name_args: Vec<String>,
    /// The arguments that stand for `CXXFLAGS` or `CFLAGS`, in a library.
    pub environment_args: Vec<String>,
    /// Those, after the arguments that stand for Cargo's profile. They are among the `source_args`.
    pub host_args: Vec<String>,
    links: Vec<Link>,
    wrapper: Wrapper,
}

/// What a unit of a library has, and one of a bundle lacks.
#[derive(Default)]
pub struct LibraryMember<'a> {
    pub library: &'a str,
    /// The nvcc arguments that stand for Cargo's profile. Device code does not depend on them, except through its text.
    pub profile_args: Vec<String>,
    /// The nvcc arguments that stand for `CXXFLAGS` or `CFLAGS`.
    pub environment_args: Vec<String>,
}

/// A path that goes through one of the user's folders.
pub struct UserPath<'a> {
    pub folder: &'a Folder,
    /// The path below that folder.
    pub rest: &'a str,
}

/// A folder under a plain name.
struct Link {
    name: String,
    folder: Folder,
    /// What the compiler is given: the name, or else the folder's real path.
    given: String,
}

impl Link {
    fn new(name: String, folder: &Folder, toolkit: &Toolkit) -> Self {
        let real = folder.path.to_string_lossy().replace('\\', "/");
        let is_passable = !real.contains([',', '"', '\'', '`', '%']);
        let given = if toolkit.host.msvc && is_passable { real } else { name.clone() };
        Self { name, folder: folder.clone(), given }
    }

    fn include_line(&self, file: &str) -> Result<String> {
        include_line(&format!("{}/{file}", self.given))
    }
}

/// Text that is safe in a shell command.
fn plain(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c), "_")
}

fn include_line(path: &str) -> Result<String> {
    let has_quote = path.contains('"');
    if path.contains('\n') || (has_quote && path.contains('>')) {
        bail!("C++ cannot include a file named {path:?}; rename it");
    }
    Ok(if has_quote { format!("#include <{path}>\n") } else { format!("#include \"{path}\"\n") })
}

/// The links for an input with these `folders`: the source's own, those to include from, those of the headers to read
/// first, and last the crate root if an argument names it.
fn links(input: &Input, folders: &[&Folder], toolkit: &Toolkit) -> Result<Vec<Link>> {
    let linked = &folders[..folders.len() - input.flags.named.folders.len()];
    let mut links = Vec::new();
    for (index, folder) in linked.iter().enumerate() {
        links.push(Link::new(format!("dir{index}"), folder, toolkit));
    }
    if input.flags.nvcc.iter().any(|arg| arg.contains(ROOT_LINK)) {
        links.push(Link::new(ROOT_LINK.to_owned(), &Folder::new(Path::new(""))?, toolkit));
    }
    Ok(links)
}

/// The arguments that give `__FILE__` the user's folders instead of the links, where those are reached through `prefix`.
fn file_name_args(links: &[Link], prefix: &str, toolkit: &Toolkit) -> Vec<String> {
    let map =
        |link: &Link| toolkit.host.map_file_names(&format!("{prefix}{}/", link.name), &plain(&link.folder.name_of("")));
    links.iter().filter_map(map).collect()
}

/// The lines that include the headers to read first, and then the source.
fn include_lines(input: &Input, links: &[Link]) -> Result<String> {
    let mut lines = String::new();
    let pre_include_links = &links[1 + input.flags.includes.len()..];
    for (link, PreInclude { folder, file, given }) in pre_include_links.iter().zip(&input.flags.pre_includes) {
        lines += &if folder.path.join(file).is_file() { link.include_line(file)? } else { include_line(given)? };
    }
    Ok(lines + &links[0].include_line(&input.file)?)
}

impl<'a> Unit<'a> {
    /// `is_relocatable` says whether its device code will be linked. `member` is `None` for a unit of a bundle.
    pub fn new(
        id: UnitId,
        input: &'a Input,
        toolkit: &Toolkit,
        archs: &BTreeSet<Arch>,
        is_relocatable: bool,
        member: Option<LibraryMember<'_>>,
    ) -> Result<Self> {
        let flags = &input.flags;
        let folders: Vec<_> = input.folders().collect();
        let links = links(input, &folders, toolkit)?;
        let include_lines = include_lines(input, &links)?;

        let mut include_args = Vec::new();
        for (link, Include { system, .. }) in links[1..].iter().zip(&flags.includes) {
            let option = if *system { "-isystem=" } else { "-I" };
            include_args.push(format!("{option}{}", link.given));
        }
        let mut source_args = vec![toolkit.host.read_first(DEFINES_HEADER)];
        if is_relocatable && input.kind == InputKind::Cuda {
            source_args.push("-rdc=true".to_owned());
        }
        source_args.extend(include_args.iter().cloned());
        source_args.extend(file_name_args(&links, "", toolkit));
        source_args.extend(Root::of(toolkit).file_name_arg(toolkit));
        if include_lines.contains("#include <") {
            // Such a line does not look beside the wrapper.
            source_args.push("-I.".to_owned());
            source_args.extend(file_name_args(&links, "./", toolkit));
        }

        let stable_path = plain(&format!("{}/{}", env::package(), input.name()));
        let mut stable_name_args = vec![format!("-Xcudafe=--orig_src_path_name={stable_path}")];
        let wrapper = match &member {
            None => Wrapper::for_bundle(input, &include_lines, archs),
            Some(member) => {
                // The host's pass and the device's are given files of different names, but must name symbols alike.
                stable_name_args.push(format!("-Xcudafe=--orig_src_file_name={WRAPPER_FILE}"));
                Wrapper::for_library(input, &include_lines, archs, member.library)
            }
        };
        let LibraryMember { profile_args, environment_args, .. } = member.unwrap_or_default();
        let host_args = [profile_args, environment_args.clone()].concat();
        source_args.extend(host_args.iter().cloned());

        let alias = |link: &Link| Alias { plain: format!("{}/", link.name), real: link.folder.display("") };
        let mut aliases: Vec<_> = links.iter().map(alias).collect();
        // Host code has the names of folders in the place of links, and one outside the crate has a made-up name.
        let outside = folders.iter().filter(|folder| folder.name.starts_with('$'));
        aliases.extend(outside.map(|folder| Alias { plain: folder.name_of(""), real: folder.display("") }));
        Ok(Self {
            id,
            input,
            folders,
            aliases,
            source_args,
            include_args,
            stable_name_args,
            environment_args,
            host_args,
            links,
            wrapper,
        })
    }

    pub fn subject(&self) -> Subject {
        Subject::new(&self.input.label).with_aliases(self.aliases.clone())
    }

    pub fn subject_in(&self, view: View) -> Subject {
        match view.side {
            Side::Device | Side::DeviceWithHostMacros => self.subject().for_target(view.arch),
            Side::Host => self.subject(),
        }
    }

    /// The symbol of a function that only this unit defines.
    pub fn anchor(&self) -> &str {
        &self.wrapper.anchor
    }

    /// The arguments that tell nvcc the wrapper's language, unless that is CUDA.
    pub fn language_args(&self) -> Vec<&'static str> {
        match self.input.kind {
            InputKind::Cpp => vec!["-x", "c++"],
            InputKind::C => vec!["-x", "c"],
            _ => Vec::new(),
        }
    }

    /// The directives that stand for the options, and so are in none of the user's files.
    pub fn own_text(&self) -> String {
        let pre_includes = self.input.flags.pre_includes.iter().filter_map(|header| include_line(&header.given).ok());
        let arch_defines: Vec<_> = self.input.flags.arch_defines.iter().map(|limited| limited.define.clone()).collect();
        self.wrapper.header.clone() + &defines_header(&arch_defines) + &String::from_iter(pre_includes)
    }

    /// The wrapper, the header of definitions and the links.
    pub fn input_files(&self, view: View) -> Vec<InputFile<'_>> {
        let mut header = self.wrapper.header.clone();
        match view.side {
            Side::Host => header.insert_str(0, "#undef __CUDA_ARCH__\n#undef CUDA_DOUBLE_MATH_FUNCTIONS\n"),
            Side::DeviceWithHostMacros => {}
            Side::Device => header += &device_only(&self.input.flags.defines_for(view.arch)),
        }
        let mut files = vec![
            InputFile { name: WRAPPER_FILE.to_owned(), content: Content::bytes(self.wrapper.source.as_bytes()) },
            InputFile { name: DEFINES_HEADER.to_owned(), content: Content::bytes(header.into_bytes()) },
        ];
        files.extend(self.link_files());
        files
    }

    /// The links to the user's folders.
    pub fn link_files(&self) -> Vec<InputFile<'_>> {
        let mut files = Vec::new();
        for Link { name, folder, given } in &self.links {
            // The toolkit makes the link to the crate root, which the other tools need too.
            if given == name && name != ROOT_LINK && folder.path.is_dir() {
                files.push(InputFile { name: name.clone(), content: Content::Link(folder.path.clone()) });
            }
        }
        files
    }

    /// Splits a path in the preprocessor's output, if it goes through one of the user's folders.
    pub fn split<'n>(&'n self, name: &'n str) -> Option<UserPath<'n>> {
        let (first, rest) = name.trim_start_matches("./").split_once('/')?;
        let link = self.links.iter().find(|link| link.name == first)?;
        Some(UserPath { folder: &link.folder, rest })
    }

    /// Whether a path in the preprocessor's output is one of our own files, or is reached from the crate or the source's folder.
    pub fn is_of_crate(&self, name: &str) -> bool {
        let Some(UserPath { folder, .. }) = self.split(name) else { return Path::new(name).is_relative() };
        let is_outside =
            folder.name.starts_with("..") || (folder.name.starts_with('$') && !folder.name.starts_with("$OUT_DIR"));
        !is_outside || folder.path == self.input.folder.path
    }

    /// Where a path in the preprocessor's output leads, unless that is one of our own files.
    pub fn resolve(&self, name: &str) -> Option<PathBuf> {
        match self.split(name) {
            Some(UserPath { folder, rest }) => Some(folder.path.join(rest)),
            None => Some(PathBuf::from(name)).filter(|path| path.is_absolute()),
        }
    }

    /// What the preprocessor calls `name`, as every checkout would. A file outside the crate has only its own name.
    pub fn portable_name(&self, name: &str) -> String {
        match self.split(name.trim_start_matches("./")) {
            Some(UserPath { folder, rest }) if !folder.name.starts_with('$') => folder.name_of(rest),
            _ => name.rsplit(['/', '\\']).next().unwrap_or(name).to_owned(),
        }
    }

    /// An absolute path of MSVC's, which ran in `scratch`, as a path through the links.
    pub(super) fn through_links(&self, path: &str, scratch: &Path) -> String {
        // Windows ignores letter case, and MSVC does not always keep it.
        let below = |folder: &Path| {
            let folder = folder.to_string_lossy().replace('\\', "/");
            let (start, rest) = path.split_at_checked(folder.len())?;
            rest.strip_prefix('/').filter(|_| start.eq_ignore_ascii_case(&folder))
        };
        if let Some(rest) = below(scratch) {
            return rest.to_owned();
        }
        for link in &self.links {
            if let Some(rest) = below(&link.folder.path) {
                return format!("{}/{rest}", link.name);
            }
        }
        path.to_owned()
    }
}
