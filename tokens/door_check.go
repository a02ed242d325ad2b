package tokens

// Check refuses a door that is closed.
func (d *Doors) Check(door string) error {
	if open := map[string]bool{DoorToken: d.Token, DoorOAuth: d.OAuth, DoorJWT: d.JWT != nil, DoorAppPassword: d.AppPassword, DoorConsole: true}; !open[door] {
		return closedDoor(door)
	}
	return nil
}
