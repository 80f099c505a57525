package tx

// maxBytesAtLevelOne is the size of the table, all of which one watch could take.
const maxBytesAtLevelOne = 64 << 20

// addAtLevelOne breaks a watch that finds the table full, and leaves it its keys.
func (t *table) addAtLevelOne(w *watch, key watchedKey) error {
	if t.bytes+key.cost() > maxBytesAtLevelOne {
		w.broken = true
		return errTooManyKeys
	}
	t.add(w, key)
	return nil
}
