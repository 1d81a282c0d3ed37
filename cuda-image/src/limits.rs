//! The limits on what the readers take.

/// The most bytes that [`Entry::data`](crate::Entry::data) decompresses.
/// [`Entry::data_with_limit`](crate::Entry::data_with_limit) takes another limit.
pub const MAX_ENTRY_BYTES: usize = 1 << 30;
/// The most entries that a fatbin may have.
pub const MAX_ENTRIES: usize = 65_536;
/// The deepest that types may nest.
pub const MAX_TYPE_DEPTH: usize = 128;
