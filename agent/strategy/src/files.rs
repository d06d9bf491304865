//! Size-limited reads and atomic writes of small files.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};

use belay_core::invalid_input;
use eyre::{Result, WrapErr};
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

const MAX_FILE_BYTES: usize = 256 * 1024;

/// Reads a small UTF-8 file, or returns `None` if there is none. The read buffer is zeroed, as it may hold a secret.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    let mut bytes = Zeroizing::new(Vec::new());
    let read_result = File::open(path).and_then(|file| {
        bytes.reserve_exact(file.metadata()?.len().min(MAX_FILE_BYTES as u64) as usize + 1);
        file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)
    });
    let path = path.display();
    match read_result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(invalid_input!("cannot read {path}: {error}").into()),
        Ok(length) if length > MAX_FILE_BYTES => {
            Err(invalid_input!("{path} is over the limit of {} KiB: is it the right file?", MAX_FILE_BYTES / 1024)
                .into())
        }
        Ok(_) => match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) if !text.contains('\0') => Ok(Some(text.into_owned())),
            _ => Err(invalid_input!("{path} is not UTF-8 text: save it with that encoding").into()),
        },
    }
}

/// Replaces the file at `path` so that a crash leaves either the old or the new content. Its mode is 0600.
pub fn write_atomic(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    write_via_temp_file(path, content.as_ref(), |file| file.persist(path)).wrap_err_with(|| format_write_error(path))
}

/// Like [`write_atomic`], but keeps an existing file. Returns whether it wrote.
pub fn write_if_absent(path: &Path, content: impl AsRef<[u8]>) -> Result<bool> {
    match write_via_temp_file(path, content.as_ref(), |file| file.persist_noclobber(path)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists && path.exists() => Ok(false),
        result => result.map(|()| true).wrap_err_with(|| format_write_error(path)),
    }
}

pub(crate) fn format_write_error(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn write_via_temp_file(
    path: &Path,
    content: &[u8],
    rename: impl FnOnce(NamedTempFile) -> Result<File, tempfile::PersistError>,
) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    rename(file)?;
    File::open(directory)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_existing_file_and_rejects_oversize_file() {
        let temp_directory = tempfile::tempdir().unwrap();
        let path = temp_directory.path().join("new/file");
        assert!(write_if_absent(&path, "first").unwrap() && !write_if_absent(&path, "second").unwrap());
        assert_eq!(read_text(&path).unwrap().unwrap(), "first");
        write_atomic(&path, vec![b'a'; MAX_FILE_BYTES + 1]).unwrap();
        assert!(read_text(&path).unwrap_err().to_string().contains("256 KiB"));
    }
}
