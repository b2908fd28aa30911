// Package imports tests that imports point one way. It reads the files of every
// platform, whatever their build tags.
package imports
