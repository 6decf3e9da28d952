//! Lists of indices, stored end to end.

#[derive(Clone, Debug)]
pub(crate) struct Ragged {
    /// Where each list offsets, then where the last ends.
    pub offsets: Vec<u32>,
    pub indices: Vec<u32>,
}

impl Default for Ragged {
    fn default() -> Self {
        Self { offsets: vec![0], indices: Vec::new() }
    }
}

impl Ragged {
    pub fn push(&mut self, list: impl IntoIterator<Item = u32>) {
        self.indices.extend(list);
        self.offsets.push(self.indices.len() as u32);
    }

    pub fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn get(&self, list: usize) -> &[u32] {
        &self.indices[self.offsets[list] as usize..self.offsets[list + 1] as usize]
    }

    /// For each index below `index_count`, the lists that hold it.
    pub fn transpose(&self, index_count: usize) -> Self {
        let mut lists_by_index = vec![Vec::new(); index_count];
        for list in 0..self.len() {
            self.get(list).iter().for_each(|&index| lists_by_index[index as usize].push(list as u32));
        }
        lists_by_index.into_iter().collect()
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.offsets.array_windows().map(|[start, end]| (end - start) as usize)
    }
}

impl<List: IntoIterator<Item = u32>> FromIterator<List> for Ragged {
    fn from_iter<Lists: IntoIterator<Item = List>>(lists: Lists) -> Self {
        let mut ragged = Self::default();
        lists.into_iter().for_each(|list| ragged.push(list));
        ragged
    }
}
