package store

import "os"

// unlockFile has nothing to do, since Windows lets nobody cut a file that is mapped into memory.
func unlockFile(*os.File) {}
