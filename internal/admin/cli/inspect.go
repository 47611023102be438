package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/automap/automap/backend"
	"github.com/automap/automap/internal/admin"
)

// CollectionArg is the argument of a command on a collection. The command's Run method is given that collection.
type CollectionArg struct {
	Name string `arg:"" help:"The collection: its type's name in lower case, or as given to WithName."`
}

func (a CollectionArg) collectionName() string { return a.Name }

// ObjectArgs are the arguments of a command on one object.
type ObjectArgs struct {
	CollectionArg
	ID string `arg:"" help:"The object's id."`
}

type idLine struct {
	ID string `json:"id"`
}

func (s *session) printID(id string) error { return s.result(idLine{id}, "%s", quoteIfAmbiguous(id)) }

type lsCommand struct{ CollectionArg }

func (lsCommand) Run(s *session, c *admin.Collection) error {
	return c.IDs(s.ctx, s.printID)
}

type getCommand struct{ ObjectArgs }

func (cmd getCommand) Run(s *session, c *admin.Collection) error {
	return c.Explain(s.ctx, cmd.ID, c.Get(s.ctx, cmd.ID, s.buffered))
}

type rmCommand struct{ ObjectArgs }

func (cmd rmCommand) Run(s *session, c *admin.Collection) error {
	if err := c.Explain(s.ctx, cmd.ID, c.Remove(s.ctx, cmd.ID)); err != nil {
		return err
	}
	return s.result(idLine{cmd.ID}, "removed %s", quoteIfAmbiguous(cmd.ID))
}

type treeCommand struct{ ObjectArgs }

type keyLine struct {
	Key      string          `json:"key"`
	Depth    int             `json:"depth"`
	Type     backend.KeyType `json:"type"`
	Length   int64           `json:"length"`
	Memory   *int64          `json:"memory,omitempty"`
	Deadline int64           `json:"deadline,omitempty"`
}

func (cmd treeCommand) Run(s *session, c *admin.Collection) error {
	// rails holds the indentation that each ancestor but the root adds: a vertical line if it has siblings to come.
	var rails []string
	err := c.Tree(s.ctx, cmd.ID, func(n admin.Node) error {
		indent := ""
		if n.Depth > 0 {
			fork, rail := "├─ ", "│  "
			if n.Last {
				fork, rail = "└─ ", "   "
			}
			indent = strings.Join(rails[:n.Depth-1], "") + fork
			rails = append(rails[:n.Depth-1], rail)
		}
		line := keyLine{n.Key, n.Depth, n.Type, n.Length, s.server.memory(s.ctx, n.Key), n.Deadline}
		return s.result(line, "%s%s  %s", indent, quoteIfAmbiguous(n.Key), line.summary())
	})
	return c.Explain(s.ctx, cmd.ID, err)
}

func (l keyLine) summary() string {
	if l.Type == backend.TypeNone {
		return "empty"
	}
	memory, ttl := "unknown", "none"
	if l.Memory != nil {
		memory = fmt.Sprintf("%d B", *l.Memory)
	}
	if l.Deadline != 0 {
		ttl = time.Until(time.UnixMilli(l.Deadline)).Round(time.Second).String()
	}
	return fmt.Sprintf("%s, length %d, memory %s, TTL %s", l.Type, l.Length, memory, ttl)
}
