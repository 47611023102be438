package testbed

import "iter"

// ErrOf returns the error of a call that has two results.
func ErrOf[T any](_ T, err error) error { return err }

// ErrOf3 returns the error of a call that has three results.
func ErrOf3[A, B any](_ A, _ B, err error) error { return err }

// Collect returns all that an iterator yields, or its first error.
func Collect[T any](all iter.Seq2[T, error]) ([]T, error) {
	var items []T
	for item, err := range all {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
