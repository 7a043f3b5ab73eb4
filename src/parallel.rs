//! The one place that knows whether there are threads.

/// Maps `items` in order. The first error in that order wins, whichever thread met it.
pub(crate) fn try_map<T: Sync, R: Send, E: Send>(
    items: &[T],
    each: impl Fn(&T) -> Result<R, E> + Sync + Send,
) -> Result<Vec<R>, E> {
    #[cfg(feature = "parallel")]
    {
        use rayon::prelude::*;
        // Functions differ a thousandfold in size, so none waits in a batch behind a large one.
        let results: Vec<_> = items.par_iter().with_max_len(8).map(each).collect();
        results.into_iter().collect()
    }
    #[cfg(not(feature = "parallel"))]
    items.iter().map(each).collect()
}

/// Frees `value` without making the caller wait.
pub(crate) fn discard(value: impl Send + 'static) {
    #[cfg(feature = "parallel")]
    rayon::spawn(move || drop(value));
    #[cfg(not(feature = "parallel"))]
    drop(value);
}
