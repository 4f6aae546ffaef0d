pub struct Salvage;
