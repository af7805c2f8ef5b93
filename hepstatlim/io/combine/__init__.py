"""CMS Combine datacards, read with Combine's conventions."""
