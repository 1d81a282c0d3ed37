//! What a macro asks to have compared.

/// One comparison that a macro asks for.
pub struct Check {
    /// The start of the message, such as "the parameter `n` is `i32`".
    pub subject: &'static str,
    /// Its last line.
    pub note: &'static str,
    /// Which differences count.
    pub rigor: Rigor,
    /// Where the value goes.
    pub place: Place,
    /// Whether the user has written `#[unchecked]`. A difference that can be seen is an error all the same.
    pub accepts_doubt: bool,
}

/// Which differences count.
#[derive(Clone, Copy)]
pub enum Rigor {
    /// Only those that change a value's bits or where they are. Integers and pointers of one size are alike.
    Loose,
    /// Also those of sign and constness.
    Exact,
    /// Also a pointer to some type for one to `void`.
    Strict,
}

/// Where a value goes.
#[derive(Clone, Copy)]
pub enum Place {
    /// It stays in memory, as a kernel's parameter does.
    Memory,
    /// Rust passes it to a C function, or returns it from a callback.
    ToCpp,
    /// A C function returns it, or passes it to a callback.
    FromCpp,
}
