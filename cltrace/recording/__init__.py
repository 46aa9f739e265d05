"""Reads recordings, whose bytes cltrace/native/file/format.h spells. Private."""
