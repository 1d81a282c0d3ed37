//! Splits and quotes command lines.

use std::path::Path;

/// Splits at white space outside double quotes, and drops the quotes. A backslash is plain, as Windows paths need.
pub fn split(text: &str) -> Vec<String> {
    let mut quoted = false;
    let words = text.trim_start_matches('\u{feff}').split(|c: char| {
        if c == '"' {
            quoted = !quoted;
        }
        c.is_whitespace() && !quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}

/// Splits a file of options, in which either kind of quote groups, and a backslash before one of them or a space escapes it.
pub fn split_file(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut chars = text.trim_start_matches('\u{feff}').chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => word.push(chars.next_if(|next| matches!(next, '"' | '\'' | ' ' | '\\')).unwrap_or(c)),
            _ if quote == Some(c) => quote = None,
            '"' | '\'' if quote.is_none() => quote = Some(c),
            _ if c.is_whitespace() && quote.is_none() => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    words
}

/// A program as a variable like `NVCC` or `CXX` may give it: `ccache nvcc -w`.
#[derive(PartialEq, Debug, Default)]
pub struct Invocation {
    /// The program that runs it, with that one's arguments.
    pub wrapper: Vec<String>,
    pub program: String,
    pub args: Vec<String>,
}

impl Invocation {
    /// `is_program` picks the program from the words by its file's name. A path with spaces needs no quotes.
    pub fn parse(value: &str, is_program: impl Fn(&str) -> bool) -> Self {
        let whole = value.trim_matches('"');
        let words = split(value);
        let names_program = |word: &String| {
            let file_name = Path::new(word).file_name().unwrap_or_default();
            !word.starts_with('-') && is_program(&file_name.to_string_lossy())
        };
        match words.iter().position(names_program) {
            Some(index) if !Path::new(whole).exists() => Self {
                wrapper: words[..index].to_vec(),
                program: words[index].clone(),
                args: words[index + 1..].to_vec(),
            },
            _ => Self { program: whole.to_owned(), ..Self::default() },
        }
    }

    /// The value of `NVCC` or `CUDACXX`.
    pub fn of_nvcc(value: &str) -> Self {
        Self::parse(value, |file| file.starts_with("nvcc"))
    }
}

/// One argument for the host compiler, as a part of the value of nvcc's `-Xcompiler`. nvcc splits that value at commas,
/// takes a level of backslashes off, and gives the result to a shell.
pub fn for_host(argument: &str) -> String {
    let is_plain = argument.chars().all(|c| c.is_alphanumeric() || "-_+=/.:@,".contains(c));
    let for_shell = if is_plain {
        argument.to_owned()
    } else if cfg!(windows) {
        format!("\"{}\"", argument.replace('"', "\\\""))
    } else {
        format!("'{}'", argument.replace('\'', "'\\''"))
    };
    for_shell.replace('\\', "\\\\").replace(',', "\\,").replace('"', "\\\"")
}

/// Whether the text can name something in both C++ and Rust.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[test]
fn quotes_group_and_a_wrapper_is_told_from_its_program() {
    assert_eq!(split(" -I\"a b\"  C:\\x\t"), ["-Ia b", "C:\\x"]);
    assert_eq!(split_file("\u{feff}-DA='\"b c\"'\r\n-Id\\ e C:\\x"), ["-DA=\"b c\"", "-Id e", "C:\\x"]);
    let Invocation { wrapper, program, args } = Invocation::of_nvcc("nice -n 5 \"/a b/nvcc\" -w");
    assert_eq!((wrapper.join(" "), program, args.join(" ")), ("nice -n 5".into(), "/a b/nvcc".into(), "-w".into()));
    assert_eq!(Invocation::of_nvcc("my compiler").program, "my compiler");
}
