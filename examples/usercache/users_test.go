package main

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/automap/automap"
	"github.com/automap/automap/backend/memory"
)

func TestUserIsAskedForAgainAfterTheTTL(t *testing.T) {
	ctx, store, requests := t.Context(), memory.New(), 0
	users, err := NewUsers(store, func(context.Context, string) (*User, error) {
		requests++
		return &User{Username: "ada"}, nil
	}, 10, time.Hour)
	require.NoError(t, err)
	_, err = users.Get(ctx, "1")
	require.NoError(t, err)

	store.Advance(40 * time.Minute)
	_, err = users.AddFollower(ctx, "1", "2")
	require.NoError(t, err)

	store.Advance(40 * time.Minute)
	_, err = users.ByUsername(ctx, "ada")
	require.ErrorIs(t, err, automap.ErrNotFound)
	_, err = users.Get(ctx, "1")
	require.NoError(t, err)
	assert.Equal(t, 2, requests)
}
