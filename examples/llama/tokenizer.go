package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
)

const (
	// boundary is the token that starts a text, and ends it when generated.
	boundary = 1
	// firstByte is the first of 256 tokens that each stand for one byte.
	firstByte = 3

	// Limits far above any real tokenizer's, which tell a foreign file.
	mostPieceBytes = 1 << 10
	mostFileBytes  = 1 << 26
)

// A tokenizer converts between text and tokens by byte-pair encoding.
type tokenizer struct {
	pieces  []string         // by token, as in the file
	scores  []float32        // by token; pieces with higher ones are merged first
	text    [][]byte         // by token: what to print
	tokens  map[string]int32 // by piece
	longest int              // bytes of the longest piece
}

// readTokenizer reads a little-endian file: an int32, the length of the longest
// piece, and then for each token a float32 score, an int32 length and the piece.
func readTokenizer(path string) (*tokenizer, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.LimitReader(f, mostFileBytes))
	if err := errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	t, err := parseTokenizer(content)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func parseTokenizer(content []byte) (*tokenizer, error) {
	const foreign = "not a llama2.c tokenizer: "
	if len(content) < 4 {
		return nil, errors.New("the file is cut off before its first token")
	}
	longest := binary.LittleEndian.Uint32(content)
	if longest < 1 || longest > mostPieceBytes {
		return nil, fmt.Errorf(foreign+"its longest piece would have %d bytes", longest)
	}
	t := &tokenizer{tokens: map[string]int32{}, longest: int(longest)}
	for rest := content[4:]; len(rest) > 0; {
		token := len(t.pieces)
		var length uint32
		if len(rest) >= 8 {
			length = binary.LittleEndian.Uint32(rest[4:])
		}
		if length > longest {
			return nil, fmt.Errorf(foreign+"token %d would have %d bytes, and the longest %d", token, length, longest)
		}
		if len(rest) < 8+int(length) {
			return nil, fmt.Errorf("the file is cut off in token %d", token)
		}
		t.add(string(rest[8:8+length]), math.Float32frombits(binary.LittleEndian.Uint32(rest)))
		rest = rest[8+length:]
	}
	if len(t.pieces) < firstByte+256 {
		return nil, fmt.Errorf("the file is cut off, or "+foreign+"its %d tokens cannot spell every byte", len(t.pieces))
	}
	return t, nil
}

func (t *tokenizer) add(piece string, score float32) {
	token, text := len(t.pieces), []byte(piece)
	if b := token - firstByte; piece == fmt.Sprintf("<0x%02X>", b) {
		text = []byte{byte(b)}
	} else if _, seen := t.tokens[piece]; !seen && token >= firstByte {
		t.tokens[piece] = int32(token)
	}
	t.pieces, t.scores, t.text = append(t.pieces, piece), append(t.scores, score), append(t.text, text)
}

// encode returns the tokens of a text, without the boundary before them. It
// reports whether they are at most limit.
func (t *tokenizer) encode(text string, limit int) (tokens []int32, ok bool) {
	if text == "" {
		return nil, true
	}
	// Merging takes quadratic time, so first refuse what no merging can save.
	if len(text)/t.longest > limit {
		return nil, false
	}
	for character := range strings.SplitSeq(" "+text, "") {
		if token, ok := t.tokens[character]; ok {
			tokens = append(tokens, token)
			continue
		}
		for _, b := range []byte(character) {
			tokens = append(tokens, firstByte+int32(b))
		}
	}
	for {
		at, best := -1, int32(0)
		for i := range len(tokens) - 1 {
			merged, ok := t.tokens[t.pieces[tokens[i]]+t.pieces[tokens[i+1]]]
			if ok && (at < 0 || t.scores[merged] > t.scores[best]) {
				at, best = i, merged
			}
		}
		if at < 0 {
			return tokens, len(tokens) <= limit
		}
		tokens = slices.Replace(tokens, at, at+2, best)
	}
}
